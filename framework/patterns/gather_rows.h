#pragma once

#include <cstdint>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/for_each.h"
#include "loden/framework/patterns/rows.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/gather_rows.h"
#endif

namespace loden {

// Picks every row, in order.
struct EachRow {
  LODEN_HOST_DEVICE int64_t operator()(int64_t i) const { return i; }
};

namespace device {

// A thread an element.
template <typename T, typename Pick>
struct GatherThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t row = pick(i / rows.width);
    out[i] = row < 0 ? fill : rows.template At<T>(row, i % rows.width);
  }

  RowReader<T> rows;
  Pick pick;
  T fill;
  T* out;
};

}  // namespace device

inline namespace LODEN_BUILD_KIND {

// A new tensor of `count` rows. Row i is row `pick(i)` of `rows`, or all `fill` if that is
// negative. `pick` may hold pointers that were taken from `launch`.
template <typename T, typename Pick>
DenseTensor GatherRows(Launch& launch, const Rows& rows, int64_t count, const Pick& pick,
                       T fill = T()) {
  const Context& ctx = launch.context();
  DenseTensor out = Empty(ctx, rows.ShapeOf(count), kDataTypeOf<T>);
  const RowReader<T> reader = rows.Read<T>(launch);
  T* data = launch.Write<T>(out);
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) {
    if (out.numel() > 0) cpu::GatherRows(ctx, reader, count, pick, fill, data);
    return out;
  }
#endif
  device::RunThreads(launch, out.numel(), device::GatherThread<T, Pick>{reader, pick, fill, data});
  return out;
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden

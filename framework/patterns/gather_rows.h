#pragma once

#include <cstdint>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/device/gather_rows.h"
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

inline namespace LODEN_BUILD_KIND {

// Sets `count` rows of `out`, which is contiguous. Row i is row `pick(i)` of `rows`, or all `fill`
// if that is negative. `pick` may hold pointers that were taken from `launch`.
template <typename T, typename Pick>
void GatherRowsInto(Launch& launch, const DenseTensor& out, const Rows& rows, int64_t count,
                    const Pick& pick, T fill = T()) {
  LODEN_REQUIRE(out.is_contiguous() && out.numel() == count * rows.width(), kInvalidArgument,
                "shape ", out.shape(), " with strides ", out.strides(), " is not ", count,
                " contiguous rows of ", rows.width());
  const RowReader<T> reader = rows.Read<T>(launch);
  T* data = launch.Write<T>(out);
  if (out.numel() == 0) return;
#ifndef __CUDACC__
  if (launch.context().place().is_cpu())
    return cpu::GatherRows(launch.context(), reader, count, pick, fill, data);
#endif
  device::GatherRows(launch, reader, count, pick, fill, data);
}

// The same, as a new tensor.
template <typename T, typename Pick>
DenseTensor GatherRows(Launch& launch, const Rows& rows, int64_t count, const Pick& pick,
                       T fill = T()) {
  DenseTensor out = Empty(launch.context(), rows.ShapeOf(count), kDataTypeOf<T>);
  GatherRowsInto(launch, out, rows, count, pick, fill);
  return out;
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden

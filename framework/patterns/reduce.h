#pragma once

// Reductions. reducers.h says what a reducer is. For one back end and instruction set, a result is
// the same bits on every run and with any number of threads.

#include <cstdint>
#include <optional>

#include "loden/framework/creation.h"
#include "loden/framework/lod.h"
#include "loden/framework/patterns/device/reduce.h"
#include "loden/framework/patterns/reduce_plan.h"
#include "loden/framework/patterns/rows.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/reduce.h"
#endif

namespace loden::inline LODEN_BUILD_KIND {

// One row of `shape` for each segment, reduced column by column. The rows and the segments hold
// pointers that were taken from `launch`.
template <typename Out, typename T, typename Reducer>
DenseTensor ReduceSegments(Launch& launch, const Reducer& reducer, const RowReader<T>& rows,
                           const Segments& segments, const Shape& shape) {
  DenseTensor out = Empty(launch.context(), shape, kDataTypeOf<Out>);
  if (out.numel() == 0) return out;
  Out* data = launch.Write<Out>(out);
#ifndef __CUDACC__
  if (launch.context().place().is_cpu()) {
    cpu::SegmentReduction<T, Out, Reducer>(reducer, rows, segments, data).Run(launch.context());
    return out;
  }
#endif
  device::ReduceSegments(launch, reducer, rows, segments, device::StoreRows<Out>{data, rows.width});
  return out;
}

// One row for each of the LoD's finest sequences.
template <typename T, typename Reducer>
DenseTensor ReduceSequences(const Context& ctx, const Reducer& reducer, const Rows& rows,
                            const LoD& lod) {
  RequireRows(lod, {rows.count()});
  Launch launch(ctx);
  const Segments segments = launch.Read(lod);
  return ReduceSegments<T>(launch, reducer, rows.Read<T>(launch), segments,
                           rows.ShapeOf(segments.count));
}

// Reduces `axes` of `x`, or all of them. With `keep_dims` they stay, with extent 1.
template <typename T, typename Out = T, typename Reducer>
DenseTensor Reduce(const Context& ctx, const Reducer& reducer, const DenseTensor& x,
                   const std::optional<Dims>& axes, bool keep_dims) {
  const internal::ReducePlan plan(ctx, x, axes, keep_dims);
  Launch launch(ctx);
  const int64_t count = plan.outer() * plan.length();
  const RowReader<T> rows{launch.Read<T>(plan.input()), count, count, plan.inner(), plan.inner()};
  return ReduceSegments<Out>(launch, reducer, rows, {nullptr, plan.outer(), plan.length()},
                             plan.result_shape());
}

}  // namespace loden::inline LODEN_BUILD_KIND

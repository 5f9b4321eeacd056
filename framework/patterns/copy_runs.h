#pragma once

// The pattern for operators that rearrange rows. The result is cut into runs of rows, and a functor
// says where each comes from, as a RowRun. This reverses each sequence:
//
//   struct FromLastRow {
//     LODEN_HOST_DEVICE RowRun operator()(int64_t i) const { return {sequences.end(i) - 1}; }
//     Segments sequences;
//   };
//   CopyRuns(launch, x, sequences, x.shape(), FromLastRow{sequences}, {.step = -1});
//
// It moves bytes, so one instantiation serves every dtype. Work is divided by rows, however they
// fall into runs. The functor and the segments may hold pointers that were taken from `launch`. The
// functor may be called more than once for a run, and the rows that it names must exist.

#include <cstdint>

#include "loden/framework/patterns/device/copy_runs.h"
#include "loden/framework/patterns/run_plan.h"
#include "loden/framework/patterns/segments.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/copy_runs.h"
#endif

namespace loden::inline LODEN_BUILD_KIND {

// A new tensor of `shape`, which holds rows like those of the sources. Each of `runs` is that range
// of its rows, and comes from `describe(run)`.
template <typename Describe>
DenseTensor CopyRuns(Launch& launch, RunSources sources, const Segments& runs, const Shape& shape,
                     const Describe& describe, const RunOptions& options = {}) {
  DenseTensor result = internal::RunResult(launch.context(), sources, shape);
  const internal::RunPlan plan(launch, sources, result, options);
  if (plan.layout().rows == 0) return result;
#ifndef __CUDACC__
  if (launch.context().place().is_cpu()) {
    cpu::CopyRuns(launch.context(), plan.layout(), runs, describe);
    return result;
  }
#endif
  device::CopyRuns(launch, device::RunPerSegment<Describe>{plan.layout(), runs, describe});
  return result;
}

// The same with a run for each entry of some segments, which comes from `describe(segment, the
// entry's position in it)`.
template <typename Describe>
DenseTensor CopyRunPerEntry(Launch& launch, RunSources sources, const EntryRuns& runs,
                            const Shape& shape, const Describe& describe,
                            const RunOptions& options = {}) {
  DenseTensor result = internal::RunResult(launch.context(), sources, shape);
  const internal::RunPlan plan(launch, sources, result, options);
  if (plan.layout().rows == 0) return result;
#ifndef __CUDACC__
  if (launch.context().place().is_cpu()) {
    cpu::CopyRunPerEntry(launch.context(), plan.layout(), runs, describe);
    return result;
  }
#endif
  device::CopyRuns(launch, device::RunPerEntry<Describe>{plan.layout(), runs, describe});
  return result;
}

}  // namespace loden::inline LODEN_BUILD_KIND

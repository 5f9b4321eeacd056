#pragma once

#include <cstddef>
#include <cstdint>

#include "loden/core/function_ref.h"
#include "loden/framework/context.h"
#include "loden/framework/patterns/run_plan.h"

namespace loden::cpu {

// Some consecutive runs. Describing them apart from moving them lets the first be vectorised, and
// the second be compiled once for all functors.
struct RunBatch {
  static constexpr int64_t kCapacity = 128;
  static constexpr int64_t kPitch = kCapacity + 8;  // So that the arrays use different cache sets.

  void Set(int64_t i, const internal::RunLayout& layout, const RowRun& described, int64_t rows) {
    const RowRun run = internal::RunLayout::Fit(described, rows);
    length[i] = rows;
    lead[i] = run.lead;
    count[i] = run.count;
    from[i] = layout.AddressOf(run);
    edge[i] = layout.SourceOf(run).edge;
  }

  int64_t size = 0;
  alignas(64) int64_t length[kPitch];
  int64_t lead[kPitch];
  int64_t count[kPitch];
  uintptr_t from[kPitch];
  uintptr_t edge[kPitch];
};

// Fills a batch with the runs that come next. It is not called once they have covered the rows.
using NextRuns = FunctionRef<void(RunBatch&)>;

// Writes the result's rows [first, last), of which the first lies `skipped` rows into its run.
void MoveRuns(const internal::RunLayout& layout, int64_t first, int64_t last, int64_t skipped,
              NextRuns next);

// Calls `task(first, last)` over the result's rows, on the Context's threads.
void DivideRows(const Context& ctx, const internal::RunLayout& layout, int64_t runs,
                FunctionRef<void(int64_t, int64_t)> task);

}  // namespace loden::cpu

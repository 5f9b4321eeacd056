#pragma once

#include <algorithm>
#include <cstdint>

#include "loden/core/arithmetic.h"
#include "loden/framework/patterns/cpu/run_mover.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {

// These loops vectorise since their arguments are copies, and nothing overlaps the batch. Under
// `omp simd` they would not: GCC would keep each RowRun in memory.
template <typename Describe>
void DescribeRuns(const internal::RunLayout layout, const Segments runs, const Describe describe,
                  const int64_t first, RunBatch& __restrict batch) {
  const int64_t size = batch.size;
  for (int64_t i = 0; i < size; ++i)
    batch.Set(i, layout, describe(first + i), runs.end(first + i) - runs.begin(first + i));
}

template <typename Describe>
void CopyRuns(const Context& ctx, const internal::RunLayout& layout, const Segments& runs,
              const Describe& describe) {
  DivideRows(ctx, layout, runs.count, [&](int64_t first, int64_t last) {
    int64_t run = first == 0 ? 0 : internal::SegmentOf(runs, first);
    const int64_t end = last == layout.rows ? runs.count : internal::SegmentOf(runs, last - 1) + 1;
    MoveRuns(layout, first, last, first - runs.begin(run), [&](RunBatch& batch) {
      batch.size = std::min(RunBatch::kCapacity, end - run);
      RunVectorized([&](auto /*bytes*/) { DescribeRuns(layout, runs, describe, run, batch); });
      run += batch.size;
    });
  });
}

// Describes `batch.size` entries from `entry` on, and returns the last one's segment.
template <typename Describe>
int64_t DescribeEntries(const internal::RunLayout layout, const EntryRuns runs,
                        const Describe describe, int64_t segment, const int64_t entry,
                        RunBatch& __restrict batch) {
  const Segments& segments = runs.segments;
  const int64_t size = batch.size;
  constexpr int64_t kFew = 16;
  if (segments.begin(std::min(segment + kFew, segments.count)) >= entry + size) {
    for (int64_t done = 0; done < size; ++segment) {
      const int64_t end = std::min(segments.end(segment) - entry, size);
      const int64_t shift = entry - segments.begin(segment);
      for (int64_t i = done; i < end; ++i)
        batch.Set(i, layout, describe(segment, i + shift), runs.length);
      done = end;
    }
    return segment - 1;
  }
  // Whole groups overshoot, so that no branch depends on the lengths of tiny segments.
  constexpr int64_t kGroup = 8;
  int64_t owners[RunBatch::kCapacity + kGroup];
  for (int64_t done = 0; done < size; ++segment) {
    const int64_t end = std::min(segments.end(segment) - entry, size);
    std::fill_n(owners + done, kGroup, segment);
    while ((done += kGroup) < end) std::fill_n(owners + done, kGroup, segment);
    done = end;
  }
  for (int64_t i = 0; i < size; ++i)
    batch.Set(i, layout, describe(owners[i], entry + i - segments.begin(owners[i])), runs.length);
  return segment - 1;
}

template <typename Describe>
void CopyRunPerEntry(const Context& ctx, internal::RunLayout layout, const EntryRuns& runs,
                     const Describe& describe) {
  // Runs of one row never take a step. Narrow ones move fastest as rows that lie apart do.
  if (runs.length == 1 && layout.row_bytes <= 128) layout.step = 2 * layout.row_bytes;
  DivideRows(ctx, layout, layout.rows / runs.length, [&](int64_t first, int64_t last) {
    int64_t entry = runs.first + first / runs.length;
    int64_t segment = internal::SegmentOf(runs.segments, entry);
    const int64_t end = runs.first + CeilDiv(last, runs.length);
    MoveRuns(layout, first, last, first % runs.length, [&](RunBatch& batch) {
      batch.size = std::min(RunBatch::kCapacity, end - entry);
      RunVectorized([&](auto /*bytes*/) {
        segment = DescribeEntries(layout, runs, describe, segment, entry, batch);
      });
      entry += batch.size;
    });
  });
}

}  // namespace loden::cpu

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
    int64_t run = first == 0 ? 0 : runs.Holding(first);
    const int64_t end = last == layout.rows ? runs.count : runs.Holding(last - 1) + 1;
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

// Runs that are a single word each take less time to move than to list.
template <typename Word, typename Describe>
void MoveWords(const internal::RunLayout layout, const EntryRuns runs, const Describe describe,
               int64_t first, const int64_t last) {
  const void* fill =
      layout.fill_row == nullptr ? static_cast<const void*>(layout.fill) : layout.fill_row;
  for (int64_t segment = runs.segments.Holding(runs.first + first); first < last; ++segment) {
    const int64_t shift = runs.first - runs.segments.begin(segment);
    const int64_t end = std::min(runs.segments.end(segment) - runs.first, last);
    for (; first < end; ++first) {
      const RowRun run = internal::RunLayout::Fit(describe(segment, first + shift), 1);
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* row = reinterpret_cast<const void*>(layout.AddressOf(run));
      using Aliasing [[gnu::may_alias, gnu::aligned(1)]] = Word;
      reinterpret_cast<Aliasing*>(layout.out)[first] =
          *static_cast<const Aliasing*>(run.count > 0 ? row : fill);
    }
  }
}

template <typename Describe>
void CopyRunPerEntry(const Context& ctx, internal::RunLayout layout, const EntryRuns& runs,
                     const Describe& describe) {
  // Runs of one row never take a step. Narrow ones move fastest as rows that lie apart do.
  if (runs.length == 1 && layout.row_bytes <= 128) layout.step = 2 * layout.row_bytes;
  DivideRows(ctx, layout, layout.rows / runs.length, [&](int64_t first, int64_t last) {
    if (runs.length == 1 && layout.row_bytes == 4)
      return MoveWords<uint32_t>(layout, runs, describe, first, last);
    if (runs.length == 1 && layout.row_bytes == 8)
      return MoveWords<uint64_t>(layout, runs, describe, first, last);
    int64_t entry = runs.first + first / runs.length;
    int64_t segment = runs.segments.Holding(entry);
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

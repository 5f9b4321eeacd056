#pragma once

// Each thread finds the runs of its rows by itself.

#include <cstdint>

#include "loden/framework/patterns/device/move_rows.h"
#include "loden/framework/patterns/device/segment_cursor.h"
#include "loden/framework/patterns/run_plan.h"

namespace loden::device {

// The bytes of a run's row, or of the fill.
LODEN_HOST_DEVICE inline const std::byte* RowOfRun(const internal::RunLayout& layout,
                                                   const RowRun& run, int64_t position) {
  const int64_t real = run.lead > 0 ? position - run.lead : position;
  if (real < 0 || real >= run.count) return layout.fill_row;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const std::byte*>(layout.AddressOf(run) + real * layout.step);
}

template <typename Describe>
struct RunPerSegment {
  struct Cursor : SegmentCursor {
    RowRun run;
  };

  LODEN_HOST_DEVICE const std::byte* operator()(int64_t row, Cursor& cursor) const {
    if (cursor.Seek(runs, row)) cursor.run = describe(cursor.segment);
    return RowOfRun(layout, cursor.run, row - cursor.begin);
  }

  internal::RunLayout layout;
  Segments runs;
  Describe describe;
};

template <typename Describe>
struct RunPerEntry {
  using Cursor = SegmentCursor;

  LODEN_HOST_DEVICE const std::byte* operator()(int64_t row, Cursor& cursor) const {
    const auto [run, position] = length.Split(row);
    cursor.Seek(runs.segments, runs.first + run);
    return RowOfRun(layout, describe(cursor.segment, runs.first + run - cursor.begin), position);
  }

  internal::RunLayout layout;
  EntryRuns runs;
  Describe describe;
  Divider length = Divider(runs.length);
};

inline namespace LODEN_BUILD_KIND {

template <typename Locate>
void CopyRuns(const Launch& launch, const Locate& locate) {
  const internal::RunLayout& layout = locate.layout;
  MoveRows(launch,
           {layout.out, layout.rows, layout.row_bytes, layout.word_bytes,
            WidestWord{layout.fill[0], layout.fill[1]}},
           locate);
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device

#pragma once

// Divides work on segments by rows, so that one huge segment uses every thread. A long segment is
// cut into chunks, whose totals are then combined in pairs; that also keeps long sums accurate. The
// cuts depend on the segment's length alone.

#include <algorithm>
#include <cstdint>

#include "loden/core/data_type.h"
#include "loden/core/function_ref.h"
#include "loden/framework/context.h"
#include "loden/framework/patterns/segments.h"

namespace loden::cpu {

struct RowShape {
  // A segment with more rows than this is long.
  int64_t chunk_rows() const { return adjacent ? 4096 : 256; }

  int64_t count;
  int64_t width;
  bool adjacent;  // Rows are single elements, side by side.
  bool picked;    // By ids.
};

// Some columns of the items [first, last). Items are segments, of which it skips the long ones, or
// else chunks, whose totals go to a row each of `totals`.
struct SegmentTask {
  int64_t first;
  int64_t last;
  int64_t first_column;
  int64_t last_column;
  const int64_t* firsts = nullptr;  // The items' rows, from the first item's on.
  const int64_t* lasts = nullptr;
  void* totals = nullptr;
};

// Runs the tasks on the Context's threads, and then `conclude(segment, its chunks' totals)` for
// each long segment.
void RunSegmentTasks(const Context& ctx, const Segments& segments, const RowShape& rows,
                     DataType total_type, FunctionRef<void(const SegmentTask&)> run,
                     FunctionRef<void(int64_t, void*)> conclude);

}  // namespace loden::cpu

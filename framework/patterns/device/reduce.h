#pragma once

// Segments are reduced over a pyramid: each level holds the totals of the aligned blocks of kFanIn
// entries in the level below. A thread then covers its segment with few entries from each level,
// however long the segment is, with no atomics and nothing prepared on the host.

#include <cstdint>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/device/threads.h"
#include "loden/framework/patterns/reducers.h"
#include "loden/framework/patterns/rows.h"
#include "loden/framework/patterns/segments.h"

namespace loden::device {

template <typename T, typename Reducer>
struct Pyramid {
  using A = typename Reducer::Accumulator;
  static constexpr int kLogFanIn = 6;
  static constexpr int64_t kFanIn = 1 << kLogFanIn;

  // Level 0 is the rows themselves; the others lie end to end in `totals`.
  LODEN_HOST_DEVICE int64_t EntriesIn(int level) const { return rows.count >> (kLogFanIn * level); }
  LODEN_HOST_DEVICE int64_t EntriesBelow(int level) const {
    int64_t entries = 0;
    for (int below = 1; below < level; ++below) entries += EntriesIn(below);
    return entries;
  }
  LODEN_HOST_DEVICE A* Level(int level) const { return totals + EntriesBelow(level) * rows.width; }

  LODEN_HOST_DEVICE A Total(int level, int64_t first, int64_t last, int64_t column) const {
    const A* entries = level == 0 ? nullptr : Level(level);
    A total = reducer.Identity();
    for (int64_t i = first; i < last; ++i) {
      total = reducer.Combine(total, level == 0
                                         ? ForRow(reducer, i).Lift(rows.template At<A>(i, column))
                                         : entries[i * rows.width + column]);
    }
    return total;
  }

  Reducer reducer;
  RowReader<T> rows;
  Segments segments;
  int height = 0;  // The top level.
  A* totals = nullptr;
};

// A thread an entry and column.
template <typename T, typename Reducer>
struct PyramidLevelThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    constexpr int64_t kFanIn = Pyramid<T, Reducer>::kFanIn;
    const int64_t entry = i / pyramid.rows.width;
    const int shift = Pyramid<T, Reducer>::kLogFanIn * level;
    // Nobody reads a block that crosses the end of a segment.
    const int64_t next_segment = pyramid.segments.FirstReaching((entry << shift) + 1, 0);
    if (pyramid.segments.begin(next_segment) < (entry + 1) << shift) return;
    pyramid.Level(level)[i] =
        pyramid.Total(level - 1, entry * kFanIn, (entry + 1) * kFanIn, i % pyramid.rows.width);
  }

  Pyramid<T, Reducer> pyramid;
  int level;
};

// A thread a segment and column.
template <typename T, typename Out, typename Reducer>
struct SegmentThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    constexpr int64_t kFanIn = Pyramid<T, Reducer>::kFanIn;
    const Reducer& reducer = pyramid.reducer;
    const int64_t column = i % pyramid.rows.width;
    int64_t first = pyramid.segments.begin(i / pyramid.rows.width);
    int64_t last = pyramid.segments.end(i / pyramid.rows.width);
    const int64_t count = last - first;
    auto head = reducer.Identity();
    auto tail = reducer.Identity();
    int level = 0;
    for (; level < pyramid.height && CeilDiv(first, kFanIn) < last / kFanIn; ++level) {
      head = reducer.Combine(head,
                             pyramid.Total(level, first, CeilDiv(first, kFanIn) * kFanIn, column));
      tail = reducer.Combine(pyramid.Total(level, last / kFanIn * kFanIn, last, column), tail);
      first = CeilDiv(first, kFanIn);
      last /= kFanIn;
    }
    head = reducer.Combine(head, pyramid.Total(level, first, last, column));
    Store(out, i,
          count == 0 ? reducer.empty_value
                     : reducer.Finish(reducer.Combine(head, tail), reducer.Weight(count)));
  }

  Pyramid<T, Reducer> pyramid;
  Out* out;
};

inline namespace LODEN_BUILD_KIND {

template <typename T, typename Out, typename Reducer>
void ReduceSegments(Launch& launch, const Reducer& reducer, const RowReader<T>& rows,
                    const Segments& segments, Out* out) {
  using Tower = Pyramid<T, Reducer>;
  Tower pyramid{reducer, rows, segments};
  while (segments.max_length >> (Tower::kLogFanIn * pyramid.height) > 2 * Tower::kFanIn)
    ++pyramid.height;
  if (pyramid.height > 0) {
    pyramid.totals =
        launch.Scratch<typename Tower::A>({pyramid.EntriesBelow(pyramid.height + 1), rows.width});
  }
  for (int level = 1; level <= pyramid.height; ++level) {
    RunThreads(launch, pyramid.EntriesIn(level) * rows.width,
               PyramidLevelThread<T, Reducer>{pyramid, level});
  }
  RunThreads(launch, segments.count * rows.width, SegmentThread<T, Out, Reducer>{pyramid, out});
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device

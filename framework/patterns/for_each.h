#pragma once

// The plain index loops. Their bodies run in any order and many at once. A body is copied, and
// holds pointers that were taken from `launch`.

#include <algorithm>

#include "loden/framework/patterns/device/divider.h"
#include "loden/framework/patterns/device/segment_cursor.h"
#include "loden/framework/patterns/device/threads.h"
#include "loden/framework/patterns/launch.h"
#include "loden/framework/patterns/segments.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/framework/patterns/vectorized.h"
#endif

namespace loden {

// A row of some Segments.
struct SegmentRow {
  int64_t row;
  int64_t segment;
  int64_t position;  // In its segment.
};

namespace internal {

// A thread an element.
template <typename Body>
struct SegmentElementThread {
  using Cursor = device::SegmentCursor;

  LODEN_HOST_DEVICE void operator()(int64_t i, Cursor& cursor) const {
    const auto [row, column] = by_width.Split(i);
    cursor.Seek(segments, row);
    body(SegmentRow{row, cursor.segment, row - cursor.begin}, column);
  }

  // The CPU's loop, over whole rows.
  static void Rows(const SegmentElementThread self, int64_t first, int64_t last) {
    for (int64_t segment = self.segments.Holding(first); first < last; ++segment) {
      const int64_t begin = self.segments.begin(segment);
      const int64_t end = std::min(self.segments.end(segment), last);
      if (self.width == 1) {
        LODEN_INDEPENDENT_ITERATIONS
        for (int64_t row = first; row < end; ++row)
          self.body(SegmentRow{row, segment, row - begin}, 0);
      } else {
        for (int64_t row = first; row < end; ++row) {
          LODEN_INDEPENDENT_ITERATIONS
          for (int64_t j = 0; j < self.width; ++j)
            self.body(SegmentRow{row, segment, row - begin}, j);
        }
      }
      first = end;
    }
  }

  Segments segments;
  int64_t width;
  Body body;
  device::Divider by_width = {};
};

}  // namespace internal

inline namespace LODEN_BUILD_KIND {

// `body(i)` for each i in [0, count).
template <typename Body>
void ForEach(const Launch& launch, int64_t count, const Body& body) {
#ifndef __CUDACC__
  if (launch.context().place().is_cpu()) {
    return cpu::RunRanges(launch.context(), count, 1, [&](int64_t first, int64_t last) {
      RunVectorized([=](auto /*bytes*/) {
#pragma omp simd
        for (int64_t i = first; i < last; ++i) body(i);
      });
    });
  }
#endif
  device::RunThreads(launch, count, body);
}

// `body(SegmentRow, column)` for each of `width` columns of the segments' `rows` rows.
template <typename Body>
void ForEachInSegments(const Launch& launch, const Segments& segments, int64_t rows, int64_t width,
                       const Body& body) {
  using Thread = internal::SegmentElementThread<Body>;
  Thread thread{segments, width, body};
#ifndef __CUDACC__
  if (launch.context().place().is_cpu() && width > 0) {
    return cpu::RunRanges(launch.context(), rows, width + 2, [&](int64_t first, int64_t last) {
      RunVectorized([&](auto /*bytes*/) { Thread::Rows(thread, first, last); });
    });
  }
#endif
  thread.by_width = device::Divider(width);
  device::RunWalks(launch, rows * width, thread);
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden

#pragma once

#include <cstdint>

#include "loden/framework/patterns/segments.h"

namespace loden::device {

// Follows ascending rows through some segments. The search costs the logarithm of how far it goes.
struct SegmentCursor {
  // Returns whether the row is in another segment than the last one was.
  LODEN_HOST_DEVICE bool Seek(const Segments& segments, int64_t row) {
    if (row < end) return false;
    if (segments.offsets == nullptr) {
      const bool narrow = (row | segments.max_length) <= UINT32_MAX;
      segment = narrow ? static_cast<uint32_t>(row) / static_cast<uint32_t>(segments.max_length)
                       : row / segments.max_length;
    } else {
      int64_t step = segment < 0 ? segments.count : 1;
      int64_t high = ++segment + step;
      for (; high < segments.count && segments.offsets[high] <= row; high += step *= 2)
        segment = high;
      if (high > segments.count) high = segments.count;
      while (high - segment > 1) {
        const int64_t middle = (segment + high) >> 1;
        const bool is_before = segments.offsets[middle] <= row;
        segment = is_before ? middle : segment;
        high = is_before ? high : middle;
      }
    }
    begin = segments.begin(segment);
    end = segments.end(segment);
    return true;
  }

  int64_t segment = -1;
  int64_t begin = 0;
  int64_t end = 0;
};

}  // namespace loden::device

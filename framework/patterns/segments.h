#pragma once

#include <cstdint>

#include "loden/core/macros.h"

namespace loden {

// Consecutive runs of rows, as a kernel sees them: a LoD level, or runs that are all `max_length`.
struct Segments {
  LODEN_HOST_DEVICE int64_t begin(int64_t segment) const {
    return offsets == nullptr ? segment * max_length : offsets[segment];
  }
  LODEN_HOST_DEVICE int64_t end(int64_t segment) const { return begin(segment + 1); }

  // The first segment for which `begin(segment) + segment * weight` reaches `goal`, or `count`.
  LODEN_HOST_DEVICE int64_t FirstReaching(int64_t goal, int64_t weight) const {
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      if (begin(middle) + middle * weight < goal) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  // The segment that has this row.
  LODEN_HOST_DEVICE int64_t Holding(int64_t row) const {
    return offsets == nullptr ? row / max_length : FirstReaching(row + 1, 0) - 1;
  }

  const int64_t* offsets;
  int64_t count;
  int64_t max_length;
};

}  // namespace loden

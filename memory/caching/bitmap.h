#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "loden/core/arithmetic.h"

namespace loden::internal {

class Bitmap {
 public:
  explicit Bitmap(size_t size) : words_(CeilDiv<size_t>(size, 64)) {}

  void Set(size_t first, size_t last, bool value) {
    for (size_t bit = first; bit < last; ++bit) {
      const uint64_t mask = uint64_t{1} << (bit % 64);
      words_[bit / 64] = value ? words_[bit / 64] | mask : words_[bit / 64] & ~mask;
    }
  }

  // The first bit in [first, last) that equals `value`, or `last`.
  size_t Find(size_t first, size_t last, bool value) const {
    for (size_t bit = first; bit < last; bit = RoundDown<size_t>(bit, 64) + 64) {
      const uint64_t matches = (value ? words_[bit / 64] : ~words_[bit / 64]) >> (bit % 64);
      if (matches != 0) return std::min(last, bit + std::countr_zero(matches));
    }
    return last;
  }

 private:
  std::vector<uint64_t> words_;
};

}  // namespace loden::internal

#pragma once

// Sizes in steps of 64 bytes up to 2 KiB, and then sixteen to each doubling.

#include <bit>
#include <cstddef>

namespace loden::internal {

// The largest class whose size is at most `bytes`.
constexpr int SizeClassAtMost(size_t bytes) {
  const size_t units = bytes / 64;
  const int shift = static_cast<int>(std::bit_width(units | 16)) - 5;
  return 16 * shift + static_cast<int>(units >> shift);
}

// The smallest class whose size is at least `bytes`, which is above zero.
constexpr int SizeClassAtLeast(size_t bytes) { return SizeClassAtMost(bytes - 1) + 1; }

constexpr size_t SizeOfClass(int size_class) {
  const int shift = size_class < 16 ? 0 : size_class / 16 - 1;
  return static_cast<size_t>(size_class - 16 * shift) * 64 << shift;
}

inline constexpr int kSizeClassCount = SizeClassAtMost(~size_t{0}) + 1;

}  // namespace loden::internal

#include "loden/framework/patterns/cpu/offsets.h"

#include <algorithm>
#include <bit>
#include <cstddef>

#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {

int64_t LongestStep(std::span<const int64_t> offsets) {
  int64_t result = 0;
  RunVectorized([offsets, &result](auto /*bytes*/) {
    int64_t longest = 0;
    int64_t signs = offsets.empty() ? 0 : offsets[0];
    for (size_t i = 1; i < offsets.size(); ++i) {
      const auto step = static_cast<int64_t>(static_cast<uint64_t>(offsets[i]) - offsets[i - 1]);
      longest = std::max(longest, step);
      signs |= step | offsets[i];
    }
    result = signs < 0 ? -1 : longest;
  });
  return result;
}

void ShiftOffsets(int64_t* to, std::span<const int64_t> offsets, int64_t shift) {
  RunVectorized([=](auto /*bytes*/) {
    std::ranges::transform(offsets, to, [shift](int64_t offset) { return offset + shift; });
  });
}

bool ScaleOffsets(int64_t* to, std::span<const int64_t> offsets, int64_t divisor, int64_t factor) {
  bool even = true;
  const auto scale = [&](const auto divide) {
    RunVectorized([=, &even](auto /*bytes*/) {
      int64_t left_over = 0;
      std::ranges::transform(offsets, to, [&left_over, divide, divisor, factor](int64_t offset) {
        left_over |= offset - divide(offset) * divisor;
        return divide(offset) * factor;
      });
      even = left_over == 0;
    });
  };
  if (const auto bits = static_cast<uint64_t>(divisor); std::has_single_bit(bits)) {
    scale([shift = std::countr_zero(bits)](int64_t offset) { return offset >> shift; });
  } else {
    scale([divisor](int64_t offset) { return offset / divisor; });
  }
  return even;
}

}  // namespace loden::cpu

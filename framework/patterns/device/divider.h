#pragma once

#include <bit>
#include <cstdint>

#include "loden/core/macros.h"

namespace loden::device {

// Divides by one number, by a 32-bit multiplication wherever the dividend fits: a GPU has no
// instruction for division.
class Divider {
 public:
  struct Parts {
    int64_t quotient;
    int64_t remainder;
  };

  Divider() = default;
  // Nothing may be divided by zero.
  explicit Divider(int64_t divisor) : divisor_(divisor), multiplier_(0), shift_(31) {
    if (divisor == 0 || divisor > INT32_MAX) return;
    const auto narrow = static_cast<uint64_t>(divisor);
    shift_ = std::bit_width(narrow - 1);
    multiplier_ = static_cast<uint32_t>((((uint64_t{1} << shift_) - narrow) << 32) / narrow + 1);
  }

  LODEN_HOST_DEVICE int64_t divisor() const { return divisor_; }

  // For a dividend that is not negative.
  LODEN_HOST_DEVICE Parts Split(int64_t dividend) const {
    if (dividend > INT32_MAX) [[unlikely]] {
      const int64_t quotient = DivideWide(dividend, divisor_);
      return {quotient, dividend - quotient * divisor_};
    }
    const auto narrow = static_cast<uint32_t>(dividend);
    const auto high = static_cast<uint32_t>(uint64_t{narrow} * multiplier_ >> 32);
    const uint32_t quotient = (high + narrow) >> shift_;
    return {quotient, narrow - quotient * static_cast<uint32_t>(divisor_)};
  }

 private:
  [[gnu::noinline]] LODEN_HOST_DEVICE static int64_t DivideWide(uint64_t a, uint64_t b) {
    return static_cast<int64_t>(a / b);
  }

  int64_t divisor_;
  uint32_t multiplier_;
  uint32_t shift_;
};

}  // namespace loden::device

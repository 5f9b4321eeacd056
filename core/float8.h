#pragma once

// The two 8-bit floating-point types of the OCP standard. Like the half types they only store, and
// their conversions round to nearest even and have no branches.

#include <cstdint>

#include "loden/core/half.h"

namespace loden {

// With five exponent bits it overflows to infinity, as IEEE types do. With four it has no infinity:
// a finite value saturates at 448, and an infinite one becomes NaN.
template <int kExponentBits>
struct Float8 {
  Float8() = default;
  LODEN_HOST_DEVICE explicit Float8(float value) : bits(Encode(value)) {}
  // NOLINTNEXTLINE(google-explicit-constructor): widening loses nothing.
  LODEN_HOST_DEVICE operator float() const { return Decode(bits); }

  LODEN_HOST_DEVICE static float Decode(uint8_t code) {
    const int32_t magnitude = code & 0x7f;
    const auto subnormal = BitCast<int32_t>(static_cast<float>(magnitude) * kStep);
    int32_t wide = magnitude >> kFractionBits == 0 ? subnormal : (magnitude << kShift) + kRebias;
    wide = kHasInfinity && magnitude == kCeiling ? kWideInfinity : wide;
    wide = magnitude > kCeiling ? 0x7fc00000 : wide;
    return BitCast<float>(static_cast<uint32_t>(wide) | (uint32_t{code} & 0x80) << 24);
  }

  LODEN_HOST_DEVICE static uint8_t Encode(float value) {
    const auto wide = BitCast<uint32_t>(value);
    const auto magnitude = static_cast<int32_t>(wide & 0x7fffffff);
    // Floats near this are kStep apart, so the addition does the rounding.
    constexpr float kRounder = kStep * 0x1p23f;
    const int32_t subnormal =
        BitCast<int32_t>(BitCast<float>(magnitude) + kRounder) - BitCast<int32_t>(kRounder);
    const int32_t normal =
        (magnitude - kRebias + (1 << (kShift - 1)) - 1 + ((magnitude >> kShift) & 1)) >> kShift;
    int32_t code = magnitude < kRebias + (1 << 23) ? subnormal : normal;
    code = code < kCeiling ? code : kCeiling;
    code = magnitude > kWideInfinity - (kHasInfinity ? 0 : 1) ? 0x7f : code;
    return static_cast<uint8_t>(static_cast<uint32_t>(code) | ((wide >> 24) & 0x80));
  }

  uint8_t bits;

 private:
  static constexpr bool kHasInfinity = kExponentBits == 5;
  static constexpr int kFractionBits = 7 - kExponentBits;
  static constexpr int kShift = 23 - kFractionBits;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  static constexpr int32_t kRebias = (127 - kBias) << 23;
  static constexpr float kStep = 1.0f / (1 << (kBias - 1 + kFractionBits));  // Of the subnormals.
  static constexpr int32_t kCeiling = kHasInfinity ? 0x7c : 0x7e;  // Codes above it are NaN.
  static constexpr int32_t kWideInfinity = 0x7f800000;
};

using Float8E4M3 = Float8<4>;
using Float8E5M2 = Float8<5>;

}  // namespace loden

#pragma once

// The two 16-bit floating-point types. They only store: arithmetic happens in float.
// Conversions round to nearest even, keep NaN, and have no branches, so loops over them vectorise.

#include <cstdint>

#include "loden/core/macros.h"

namespace loden {

template <typename To, typename From>
LODEN_HOST_DEVICE inline To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof(To));
  return to;
}

// The top half of a float.
struct BFloat16 {
  BFloat16() = default;
  LODEN_HOST_DEVICE explicit BFloat16(float value) : bits(Encode(value)) {}
  // NOLINTNEXTLINE(google-explicit-constructor): widening loses nothing.
  LODEN_HOST_DEVICE operator float() const { return Decode(bits); }

  LODEN_HOST_DEVICE static float Decode(uint16_t code) {
    return BitCast<float>(uint32_t{code} << 16);
  }

  LODEN_HOST_DEVICE static uint16_t Encode(float value) {
#ifdef __CUDA_ARCH__
    uint16_t code;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(code) : "f"(value));
    return code;
#else
    return static_cast<uint16_t>(Rounded(value) >> 16);
#endif
  }

  // The code, in the top half of a word.
  LODEN_HOST_DEVICE static uint32_t Rounded(float value) {
    const auto wide = BitCast<uint32_t>(value);
    return __builtin_isnan(value) ? wide | 0x400000 : wide + 0x7fff + ((wide >> 16) & 1);
  }

  uint16_t bits;
};

// IEEE 754 binary16.
struct Float16 {
  Float16() = default;
  LODEN_HOST_DEVICE explicit Float16(float value) : bits(Encode(value)) {}
  // NOLINTNEXTLINE(google-explicit-constructor): widening loses nothing.
  LODEN_HOST_DEVICE operator float() const { return Decode(bits); }

  LODEN_HOST_DEVICE static float Decode(uint16_t code) {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
    return value;
#else
    const int32_t magnitude = code & 0x7fff;
    const int32_t normal = (magnitude << 13) + (magnitude >= kInfinity ? 2 * kRebias : kRebias);
    const auto subnormal = BitCast<int32_t>(static_cast<float>(magnitude) * 0x1p-24f);
    const auto sign = static_cast<int32_t>((uint32_t{code} & 0x8000) << 16);
    return BitCast<float>((magnitude < 0x400 ? subnormal : normal) | sign);
#endif
  }

  LODEN_HOST_DEVICE static uint16_t Encode(float value) {
#ifdef __CUDA_ARCH__
    uint16_t code;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
    return code;
#else
    const auto wide = BitCast<uint32_t>(value);
    const auto magnitude = static_cast<int32_t>(wide & 0x7fffffff);
    // Floats near one half are 2^-24 apart, as subnormals are, so the addition does the rounding.
    const int32_t subnormal =
        BitCast<int32_t>(BitCast<float>(magnitude) + 0.5f) - BitCast<int32_t>(0.5f);
    const int32_t normal = (magnitude - kRebias + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    int32_t code = magnitude < BitCast<int32_t>(0x1p-14f) ? subnormal : normal;
    code = code < kInfinity ? code : kInfinity;
    code = magnitude > 0x7f800000 ? 0x7e00 : code;
    return static_cast<uint16_t>(static_cast<uint32_t>(code) | ((wide >> 16) & 0x8000));
#endif
  }

  uint16_t bits;

 private:
  static constexpr int32_t kInfinity = 0x7c00;
  static constexpr int32_t kRebias = (127 - 15) << 23;
};

}  // namespace loden

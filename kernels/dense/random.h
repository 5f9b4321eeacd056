#pragma once

// Random values as functions of a seed and a position. They use only operations that IEEE 754
// rounds exactly, so they are the same bits everywhere, provided that the compiler fuses no
// multiplication with an addition. That rules out Log, which is the device's own on CUDA.

#include <concepts>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "loden/core/half.h"
#include "loden/framework/math/basic.h"

namespace loden::random {

// Values come two at a time.
template <typename T>
struct Pair {
  T even;
  T odd;
};

// Threefry-2x32 with 20 rounds. It only adds, rotates and xors, which all vector units do well.
class Threefry {
 public:
  LODEN_HOST_DEVICE Threefry(uint64_t key, uint64_t counter)
      : x_(static_cast<uint32_t>(counter)), y_(static_cast<uint32_t>(counter >> 32)) {
    const auto low = static_cast<uint32_t>(key);
    const auto high = static_cast<uint32_t>(key >> 32);
    const uint32_t parity = low ^ high ^ 0x1bd11bda;
    AddKey(low, high);
    Mix<13, 15, 26, 6>();
    AddKey(high, parity + 1);
    Mix<17, 29, 16, 24>();
    AddKey(parity, low + 2);
    Mix<13, 15, 26, 6>();
    AddKey(low, high + 3);
    Mix<17, 29, 16, 24>();
    AddKey(high, parity + 4);
    Mix<13, 15, 26, 6>();
    AddKey(parity, low + 5);
  }

  LODEN_HOST_DEVICE Pair<uint32_t> halves() const { return {x_, y_}; }
  LODEN_HOST_DEVICE uint64_t whole() const { return uint64_t{y_} << 32 | x_; }

 private:
  LODEN_HOST_DEVICE void AddKey(uint32_t to_x, uint32_t to_y) {
    x_ += to_x;
    y_ += to_y;
  }

  template <int... kRotations>
  LODEN_HOST_DEVICE void Mix() {
    ((x_ += y_, y_ = (y_ << kRotations | y_ >> (32 - kRotations)) ^ x_), ...);
  }

  uint32_t x_;
  uint32_t y_;
};

// As many bits as A has.
template <typename A>
using Bits = std::conditional_t<std::same_as<A, float>, uint32_t, uint64_t>;

template <typename A>
LODEN_HOST_DEVICE Pair<Bits<A>> DrawBits(uint64_t seed, uint64_t pair) {
  if constexpr (std::same_as<A, float>) {
    return Threefry(seed, pair).halves();
  } else {
    return {Threefry(seed, 2 * pair).whole(), Threefry(seed, 2 * pair + 1).whole()};
  }
}

// In [0, 1), from the high bits.
LODEN_HOST_DEVICE inline float Fraction(uint32_t bits) {
  return static_cast<float>(static_cast<int32_t>(bits >> 8)) * 0x1p-24f;
}
LODEN_HOST_DEVICE inline double Fraction(uint64_t bits) {
  return BitCast<double>(BitCast<uint64_t>(1.0) | bits >> 12) - 1;
}

// In (0, 1]. Its smallest values make a normal distribution's tails, so float keeps more bits here.
LODEN_HOST_DEVICE inline float PositiveFraction(uint32_t bits) {
  return (static_cast<float>(static_cast<int32_t>(bits >> 1)) + 0.5f) * 0x1p-31f;
}
LODEN_HOST_DEVICE inline double PositiveFraction(uint64_t bits) { return 1 - Fraction(bits); }

// 1 + z / 3 + z^2 / 5 and so on, which is atanh(s) / s for z = s^2, to A's precision for z < 0.03.
template <typename A, int kDivisor = 1>
LODEN_HOST_DEVICE A AtanhSeries(A z) {
  if constexpr (kDivisor == (std::same_as<A, float> ? 9 : 19)) {
    return A{1} / kDivisor;
  } else {
    return A{1} / kDivisor + z * AtanhSeries<A, kDivisor + 2>(z);
  }
}

// 1 - z / 3! + z^2 / 5! and so on, which is sin(x) / x for z = x^2, likewise for |x| <= pi / 4.
template <typename A, int kFactor = 2>
LODEN_HOST_DEVICE A SineSeries(A z) {
  const A ratio = z * (A{1} / (kFactor * (kFactor + 1)));
  if constexpr (kFactor == (std::same_as<A, float> ? 8 : 16)) {
    return 1 - ratio;
  } else {
    return 1 - ratio * SineSeries<A, kFactor + 2>(z);
  }
}

// -ln(x), for a normal x in (0, 1].
template <typename A>
LODEN_HOST_DEVICE A MinusLog(A x) {
  constexpr int kFractionBits = std::numeric_limits<A>::digits - 1;
  constexpr A kSqrt2 = std::numbers::sqrt2_v<A>;
  // Doubled so often, x lies between sqrt(1/2) and sqrt(2).
  const Bits<A> doublings = (BitCast<Bits<A>>(kSqrt2) - BitCast<Bits<A>>(x)) >> kFractionBits;
  const A near_one = BitCast<A>(BitCast<Bits<A>>(x) + (doublings << kFractionBits));
  const A s = (1 - near_one) / (1 + near_one);
  return static_cast<A>(static_cast<int32_t>(doublings)) * std::numbers::ln2_v<A> +
         2 * s * AtanhSeries(s * s);
}

template <typename A>
struct UniformPairs {
  LODEN_HOST_DEVICE Pair<A> operator()(Pair<Bits<A>> bits) const {
    return {Scale(bits.even), Scale(bits.odd)};
  }
  LODEN_HOST_DEVICE A Scale(Bits<A> bits) const {
    const A value = low + span * Fraction(bits);
    const A raised = value < least ? least : value;
    return raised > greatest ? greatest : raised;
  }

  A low;
  A span;
  // The range's first and last values in the output's type, which rounding must not pass.
  A least;
  A greatest;
};

// The Box-Muller transform: a random radius, at a random angle.
template <typename A>
struct NormalPairs {
  LODEN_HOST_DEVICE Pair<A> operator()(Pair<Bits<A>> bits) const {
    const A radius = deviation * Sqrt(2 * MinusLog(PositiveFraction(bits.even)));
    // The angle lies in one quarter of the circle, which two spare bits mirror onto the others.
    const A angle = (Fraction(bits.odd) - A{0.5}) * (std::numbers::pi_v<A> / 2);
    const A sine = angle * SineSeries(angle * angle);
    const A along = ((bits.odd & 1) != 0 ? -radius : radius) * Sqrt(1 - sine * sine);
    const A across = radius * sine;
    const bool swap = (bits.odd & 2) != 0;
    return {mean + (swap ? across : along), mean + (swap ? along : across)};
  }

  A mean;
  A deviation;
};

}  // namespace loden::random

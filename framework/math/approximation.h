#pragma once

// What the approximations share: polynomials, and arithmetic on the exponent field.
//
// Every polynomial is a minimax fit, by the Remez exchange in 60-digit arithmetic, that is weighted
// by the error it causes in the function that uses it.

#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "loden/core/half.h"
#include "loden/core/macros.h"

namespace loden::internal {

template <typename T>
concept FloatOrDouble = std::same_as<T, float> || std::same_as<T, double>;

template <FloatOrDouble T>
struct FloatFormat {
  using Bits = std::conditional_t<std::same_as<T, float>, uint32_t, uint64_t>;

  static constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
  static constexpr Bits kFractionMask = (Bits{1} << kFractionBits) - 1;

  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr T kNan = std::numeric_limits<T>::quiet_NaN();
  static constexpr T kSmallestNormal = std::numeric_limits<T>::min();

  // From here to twice this, numbers are one apart, so their fraction field holds an integer.
  // That rounds and converts with instructions that SSE2 has for both types.
  static constexpr T kIntegerBase = Bits{1} << kFractionBits;
};

// c0 + c1 x + c2 x^2 + ..., by Horner's rule in x^2: the chain of operations that wait for one
// another is half as long as with x, and its length limits these loops more than their size does.
template <typename T>
LODEN_HOST_DEVICE inline T Polynomial(T /*x*/, T c0) {
  return c0;
}

template <typename T, typename... Rest>
LODEN_HOST_DEVICE inline T Polynomial(T x, T c0, T c1, Rest... rest) {
  const T pair = c0 + c1 * x;
  if constexpr (sizeof...(rest) == 0) {
    return pair;
  } else {
    return pair + (x * x) * Polynomial(x, rest...);
  }
}

// The integer n nearest to a number, in a form that also yields 2^n cheaply.
template <FloatOrDouble T>
class NearestInteger {
 public:
  LODEN_HOST_DEVICE explicit NearestInteger(T x) : shifted_(x + kShift) {}

  LODEN_HOST_DEVICE T value() const { return shifted_ - kShift; }

  // 2^n, which must be a normal number.
  LODEN_HOST_DEVICE T PowerOfTwo() const { return FromExponentField(BitCast<Bits>(shifted_)); }

  // `x` 2^n, for n up to twice the largest exponent. Two factors let it overflow, and underflow
  // gradually, with one rounding.
  LODEN_HOST_DEVICE T Scale(T x) const {
    const Bits both_fields = BitCast<Bits>(shifted_) + Format::kBias;
    const Bits first_field = both_fields >> 1;
    return x * FromExponentField(first_field) * FromExponentField(both_fields - first_field);
  }

 private:
  using Format = FloatFormat<T>;
  using Bits = typename Format::Bits;

  // Adding it rounds, and leaves n's exponent field in the low bits of the sum.
  static constexpr T kShift = T{1.5} * Format::kIntegerBase + Format::kBias;

  LODEN_HOST_DEVICE static T FromExponentField(Bits low_bits) {
    return BitCast<T>(low_bits << Format::kFractionBits);
  }

  T shifted_;
};

}  // namespace loden::internal

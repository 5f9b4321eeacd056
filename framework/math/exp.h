#pragma once

#include <cmath>
#include <concepts>
#include <numbers>

#include "loden/core/macros.h"
#include "loden/framework/math/approximation.h"
#include "loden/framework/math/basic.h"

namespace loden {
namespace internal {

// x - n ln 2. The first part of ln 2 is so short that its product with n is exact.
LODEN_HOST_DEVICE inline float SubtractLn2Times(float x, float n) {
  return (x - n * 0x1.62e4p-1f) - n * 0x1.7f7d1cp-20f;
}

LODEN_HOST_DEVICE inline double SubtractLn2Times(double x, double n) {
  return (x - n * 0x1.62e42fefap-1) - n * 0x1.cf79abc9e3b3ap-40;
}

// e^r - 1, fitted as r + r^2 P(r) on |r| <= ln(2) / 2.
LODEN_HOST_DEVICE inline float Expm1NearZero(float r) {
  return r + (r * r) *
                 Polynomial(r, 0.49999997f, 0.16666543f, 0.0416672f, 0.0083665205f, 0.0013882531f);
}

LODEN_HOST_DEVICE inline double Expm1NearZero(double r) {
  return r + (r * r) * Polynomial(r, 0.5000000000000006, 0.16666666666666588, 0.04166666666657674,
                                  0.008333333333389394, 0.0013888888931579651,
                                  0.00019841269719457434, 2.4801505250415154e-05,
                                  2.755740707364104e-06, 2.7626048066892003e-07,
                                  2.5053938578039543e-08);
}

// e^x as 2^n (1 + fraction).
template <FloatOrDouble T>
struct ExpParts {
  LODEN_HOST_DEVICE explicit ExpParts(T x)
      : n(x * std::numbers::log2e_v<T>), fraction(Expm1NearZero(SubtractLn2Times(x, n.value()))) {}

  NearestInteger<T> n;
  T fraction;
};

// e^x - 1, where e^x is a normal number.
template <FloatOrDouble T>
LODEN_HOST_DEVICE inline T Expm1InRange(T x) {
  const ExpParts<T> parts(x);
  const T power = parts.n.PowerOfTwo();
  return power * parts.fraction + (power - 1);
}

}  // namespace internal

// Within 2 ulp.
template <internal::FloatOrDouble T>
LODEN_HOST_DEVICE inline T Exp(T x) {
#ifdef __CUDA_ARCH__
  return std::exp(x);
#else
  // Past where e^x rounds to zero or infinity, and short of where Scale fails.
  constexpr T kLimit = std::same_as<T, float> ? 104 : 746;
  const internal::ExpParts<T> parts(x);
  const T result = parts.n.Scale(1 + parts.fraction);
  const T saturated = x > kLimit ? internal::FloatFormat<T>::kInfinity : result;
  return x < -kLimit ? 0 : saturated;
#endif
}

// 1 / (1 + e^-x), within 4 ulp.
template <internal::FloatOrDouble T>
LODEN_HOST_DEVICE inline T Sigmoid(T x) {
  const T power = Exp(-Abs(x));
  return (x < 0 ? power : 1) / (1 + power);
}

// Within 3 ulp, and never outside [-1, 1].
template <internal::FloatOrDouble T>
LODEN_HOST_DEVICE inline T Tanh(T x) {
#ifdef __CUDA_ARCH__
  return std::tanh(x);
#else
  constexpr T kRoundsToOne = 20;
  const T magnitude = Abs(x);
  const T expm1 = internal::Expm1InRange(2 * magnitude);
  const T result = expm1 / (expm1 + 2);
  return std::copysign(magnitude > kRoundsToOne ? 1 : result, x);
#endif
}

}  // namespace loden

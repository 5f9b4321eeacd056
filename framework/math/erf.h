#pragma once

#include <cmath>
#include <concepts>
#include <numbers>

#include "loden/core/macros.h"
#include "loden/framework/math/approximation.h"
#include "loden/framework/math/basic.h"
#include "loden/framework/math/exp.h"

namespace loden {
namespace internal {

template <FloatOrDouble T>
inline constexpr T kErfRoundsToOne = std::same_as<T, float> ? 4 : 6;

// ln(1 - erf(x)), fitted as -x - x P(x) on [0, kErfRoundsToOne]. It is nearly a parabola, so one
// polynomial serves where erf itself needs several.
LODEN_HOST_DEVICE inline float LogErfc(float x) {
  return -x - x * Polynomial(x, 0.12837921f, 0.63661623f, 0.10281726f, -0.019332724f, 0.0002252039f,
                             0.0012347007f, -0.0003738717f, 3.9576094e-05f);
}

LODEN_HOST_DEVICE inline double LogErfc(double x) {
  return -x - x * Polynomial(x, 0.1283791670955125, 0.6366197723676105, 0.10277260330009966,
                             -0.01912844696372695, -0.0002091952240071608, 0.0016962104919361148,
                             -0.000590146656569298, 2.595474650053508e-05, 6.429101192538974e-05,
                             -2.9325185330400252e-05, 2.7979508395429924e-06,
                             3.5626194479575876e-06, -2.4281863664368917e-06, 8.527199737817547e-07,
                             -1.7360619443941532e-07, 8.18233521636555e-09, 7.839912323067923e-09,
                             -3.166638173040566e-09, 6.83498398675991e-10, -9.579421424699272e-11,
                             8.748886306485985e-12, -4.77010721558303e-13, 1.1838645883156254e-14);
}

// The chance that a standard normal variable exceeds x >= 0.
LODEN_HOST_DEVICE inline double NormalTail(double x) {
  const double z = x * (std::numbers::sqrt2 / 2);
  const ExpParts<double> parts(LogErfc(z));
  const double half_power = parts.n.PowerOfTwo() / 2;
  const double tail = half_power + half_power * parts.fraction;
  return z > kErfRoundsToOne<double> ? 0 : tail;
}

// GELU spends its time here, so float has fits of its own, which aim at absolute error:
// log2(2 tail) as x P(x) on [0, kEnd], and 2^r as 1 + r Q(r) on |r| <= 1/2.
LODEN_HOST_DEVICE inline float NormalTail(float x) {
  constexpr float kEnd = 5.5f;
  const float exponent =
      x * Polynomial(x, -1.1511052f, -0.45920855f, -0.0524951f, 0.007061836f, -0.00013569738f,
                     -0.00018670665f, 3.9491835e-05f, -2.844767e-06f);
  const NearestInteger<float> n(exponent);
  const float r = exponent - n.value();
  const float half_power = n.PowerOfTwo() / 2;
  const float tail =
      half_power + (half_power * r) * Polynomial(r, 0.693147f, 0.24022242f, 0.055507336f,
                                                 0.009671514f, 0.0013264781f);
  return x > kEnd ? 0 : tail;
}

}  // namespace internal

// Within 3 ulp, and never outside [-1, 1].
template <internal::FloatOrDouble T>
LODEN_HOST_DEVICE inline T Erf(T x) {
#ifdef __CUDA_ARCH__
  return std::erf(x);
#else
  const T magnitude = Abs(x);
  const T negated = internal::Expm1InRange(internal::LogErfc(magnitude));
  return std::copysign(magnitude > internal::kErfRoundsToOne<T> ? 1 : negated, x);
#endif
}

// The standard normal distribution function: GELU is x * NormalCdf(x). Its error is absolute, at
// most 1.2e-7 in float and 2.3e-16 in double. It is exactly 0 or 1 where |x| exceeds 5.5 in float
// and 8.5 in double.
template <internal::FloatOrDouble T>
LODEN_HOST_DEVICE inline T NormalCdf(T x) {
  const T tail = internal::NormalTail(Abs(x));
  return x > 0 ? 1 - tail : tail;
}

}  // namespace loden

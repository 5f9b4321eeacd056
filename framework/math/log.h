#pragma once

#include <cmath>
#include <numbers>

#include "loden/core/half.h"
#include "loden/core/macros.h"
#include "loden/framework/math/approximation.h"

namespace loden {
namespace internal {

// 2 atanh(s) / s - 2 for z = s^2, fitted as z P(z) on |s| <= 3 - 2 sqrt(2).
LODEN_HOST_DEVICE inline float AtanhRemainder(float z) {
  return z * Polynomial(z, 0.66666776f, 0.39977542f, 0.2987172f);
}

LODEN_HOST_DEVICE inline double AtanhRemainder(double z) {
  return z * Polynomial(z, 0.6666666666666734, 0.39999999999414726, 0.28571428742378974,
                        0.22222198574008603, 0.18183564283314227, 0.15314051685254704,
                        0.14795937808054452);
}

// A positive, finite x as 2^exponent mantissa, with the mantissa in [sqrt(1/2), sqrt(2)).
template <FloatOrDouble T>
struct LogParts {
  LODEN_HOST_DEVICE explicit LogParts(T x) {
    using Format = FloatFormat<T>;
    using Bits = typename Format::Bits;
    const bool subnormal = x < Format::kSmallestNormal;
    const T normal = subnormal ? x * Format::kIntegerBase : x;
    constexpr T kZeroExponent = Format::kIntegerBase + Format::kBias;
    const T zero_exponent = subnormal ? kZeroExponent + Format::kFractionBits : kZeroExponent;

    // Makes the exponent field step at sqrt(1/2) instead of at 1.
    const auto sqrt_half = BitCast<Bits>(std::numbers::sqrt2_v<T> / 2);
    const Bits bits = BitCast<Bits>(normal) + (BitCast<Bits>(T{1}) - sqrt_half);
    const Bits field = bits >> Format::kFractionBits;
    exponent = BitCast<T>(BitCast<Bits>(Format::kIntegerBase) | field) - zero_exponent;
    mantissa = BitCast<T>((bits & Format::kFractionMask) + sqrt_half);
  }

  T exponent;
  T mantissa;
};

}  // namespace internal

// The natural logarithm, within 2 ulp.
template <internal::FloatOrDouble T>
LODEN_HOST_DEVICE inline T Log(T x) {
#ifdef __CUDA_ARCH__
  return std::log(x);
#else
  using Format = internal::FloatFormat<T>;
  const internal::LogParts<T> parts(x);
  // ln(1 + f) = 2 atanh(s). Writing 2 s as f - s f leaves the largest term exact.
  const T f = parts.mantissa - 1;
  const T s = f / (parts.mantissa + 1);
  const T log_mantissa = f - s * (f - internal::AtanhRemainder(s * s));
  T result = parts.exponent * std::numbers::ln2_v<T> + log_mantissa;
  result = x < Format::kInfinity ? result : x;
  result = x == 0 ? -Format::kInfinity : result;
  return x < 0 ? Format::kNan : result;
#endif
}

// ln(1 + x), within 3 ulp.
template <internal::FloatOrDouble T>
LODEN_HOST_DEVICE inline T Log1p(T x) {
  const T sum = 1 + x;
  const T lost = (x - (sum - 1)) / sum;  // What rounding the sum took from its logarithm.
  const T result = Log(sum) + (lost == lost ? lost : 0);  // NOLINT(misc-redundant-expression)
  return sum == 1 ? x : result;
}

}  // namespace loden

#pragma once

// The functions that need no approximation.

#include <cmath>
#include <concepts>
#include <type_traits>

#include "loden/core/macros.h"

namespace loden {

template <typename T>
  requires std::is_arithmetic_v<T>
LODEN_HOST_DEVICE inline bool IsNan(T x) {
  if constexpr (std::floating_point<T>) {
    return std::isnan(x);
  } else {
    return false;
  }
}

// Exact. The most negative integer has no opposite, and stays as it is.
template <typename T>
  requires std::is_arithmetic_v<T>
LODEN_HOST_DEVICE inline T Abs(T x) {
  if constexpr (std::floating_point<T>) {
    return std::fabs(x);
  } else if constexpr (std::is_signed_v<T>) {
    return x < 0 ? static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(x)) : x;
  } else {
    return x;
  }
}

// NaN if either is. `a` wins a tie, such as that between -0 and +0.
template <typename T>
  requires std::is_arithmetic_v<T>
LODEN_HOST_DEVICE inline T Max(T a, T b) {
  const T larger = b > a ? b : a;
  return IsNan(b) ? b : larger;
}

// NaN if either is. `a` wins a tie, such as that between -0 and +0.
template <typename T>
  requires std::is_arithmetic_v<T>
LODEN_HOST_DEVICE inline T Min(T a, T b) {
  const T smaller = b < a ? b : a;
  return IsNan(b) ? b : smaller;
}

// These three are exact. Round takes halves to the even neighbour.
template <std::floating_point T>
LODEN_HOST_DEVICE inline T Floor(T x) {
  return std::floor(x);
}
template <std::floating_point T>
LODEN_HOST_DEVICE inline T Ceil(T x) {
  return std::ceil(x);
}
template <std::floating_point T>
LODEN_HOST_DEVICE inline T Round(T x) {
  return std::nearbyint(x);
}

// Correctly rounded.
template <std::floating_point T>
LODEN_HOST_DEVICE inline T Sqrt(T x) {
  return std::sqrt(x);
}

}  // namespace loden

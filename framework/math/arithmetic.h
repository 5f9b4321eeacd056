#pragma once

// The four operations as functors. Integers wrap.

#include <type_traits>

#include "loden/core/macros.h"

namespace loden {
namespace internal {

// Unsigned, and too wide to be promoted to int, since signed overflow is undefined.
template <typename T>
LODEN_HOST_DEVICE auto Wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<decltype(value + 0)>>(
        value);  // NOLINT(bugprone-signed-char-misuse)
  } else {
    return value;
  }
}

}  // namespace internal

struct Plus {
  template <typename T>
  LODEN_HOST_DEVICE T operator()(T a, T b) const {
    return static_cast<T>(internal::Wrapping(a) + internal::Wrapping(b));
  }
};

struct Minus {
  template <typename T>
  LODEN_HOST_DEVICE T operator()(T a, T b) const {
    return static_cast<T>(internal::Wrapping(a) - internal::Wrapping(b));
  }
};

struct Times {
  template <typename T>
  LODEN_HOST_DEVICE T operator()(T a, T b) const {
    return static_cast<T>(internal::Wrapping(a) * internal::Wrapping(b));
  }
};

// For floats.
struct Over {
  template <typename T>
  LODEN_HOST_DEVICE T operator()(T a, T b) const {
    return a / b;
  }
};

}  // namespace loden

#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "loden/core/macros.h"

namespace loden {

// For a count that is not negative and a positive divisor. Never overflows.
template <std::integral T>
LODEN_HOST_DEVICE constexpr T CeilDiv(T count, std::type_identity_t<T> divisor) {
  return count / divisor + (count % divisor != 0 ? 1 : 0);
}

// For a `multiple` that is a power of two.
template <std::integral T>
constexpr T RoundDown(T value, std::type_identity_t<T> multiple) {
  return value & ~(multiple - 1);
}
template <std::integral T>
constexpr T RoundUp(T value, std::type_identity_t<T> multiple) {
  return RoundDown<T>(value + multiple - 1, multiple);
}

// The first address at or after `data` that is a multiple of `alignment`.
inline std::byte* AlignUp(void* data, size_t alignment) {
  return static_cast<std::byte*>(data) + (-reinterpret_cast<uintptr_t>(data) & (alignment - 1));
}

// How much larger a block that is aligned to `natural` must be for AlignUp to fit in it.
constexpr size_t AlignmentSlack(size_t alignment, size_t natural) {
  return alignment > natural ? alignment - natural : 0;
}

}  // namespace loden

#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "loden/core/data_type.h"

namespace loden {

// One element to another type, alike on every back end. Floats become integers by truncation,
// saturating, with NaN as zero. Integers wrap. A complex number has no real form, so Copy refuses
// that; here it loses its imaginary part.
template <typename To, typename From>
LODEN_HOST_DEVICE To Convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (ComplexType<To> && ComplexType<From>) {
    return To(value);
  } else if constexpr (ComplexType<To>) {
    return To(Convert<typename To::value_type>(value));
  } else if constexpr (ComplexType<From>) {
    return Convert<To>(value.real());
  } else if constexpr (NarrowFloat<From>) {
    return Convert<To>(static_cast<float>(value));
  } else if constexpr (NarrowFloat<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To kLowest = std::numeric_limits<To>::min();
    constexpr To kHighest = std::numeric_limits<To>::max();
    if (value >= static_cast<From>(kHighest)) return kHighest;
    if (value > static_cast<From>(kLowest)) return static_cast<To>(value);
    return value < 0 ? kLowest : 0;
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  }
}

// Element accesses with a conversion. A narrow float or a bool is touched through its bits, since
// either in a loop keeps GCC from vectorising it.
template <typename To, typename T>
LODEN_HOST_DEVICE To Load(const T* data, int64_t index) {
  if constexpr (NarrowFloat<T> && !std::is_same_v<To, T>) {
    return Convert<To>(T::Decode(reinterpret_cast<const decltype(T::bits)*>(data)[index]));
  } else if constexpr (std::is_same_v<T, bool>) {
    return Convert<To>(reinterpret_cast<const uint8_t*>(data)[index] != 0);
  } else {
    return Convert<To>(data[index]);
  }
}

template <typename T, typename From>
LODEN_HOST_DEVICE void Store(T* data, int64_t index, From value) {
  if constexpr (NarrowFloat<T> && !std::is_same_v<From, T>) {
    reinterpret_cast<decltype(T::bits)*>(data)[index] = T::Encode(Convert<float>(value));
  } else {
    data[index] = Convert<T>(value);
  }
}

// Calls `visit(an unsigned integer of an element's size)`, for code that only moves elements.
template <typename Visit>
auto VisitWord(int64_t element_bytes, const Visit& visit) {
  if (element_bytes == 4) return visit(uint32_t());
  if (element_bytes == 2) return visit(uint16_t());
  if (element_bytes == 8) return visit(uint64_t());
  return element_bytes == 1 ? visit(uint8_t()) : visit(static_cast<__uint128_t>(0));
}

}  // namespace loden

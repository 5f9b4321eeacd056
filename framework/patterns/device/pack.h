#pragma once

// Consecutive elements that one thread holds. A GPU reaches its bandwidth only with wide accesses.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "loden/core/macros.h"

namespace loden::device {

// How many of the largest of these types make a pack.
template <typename... Types>
inline constexpr int kPackOf = std::min<int>(8, 16 / std::max({sizeof(Types)...}));

struct alignas(16) WidestWord {
  uint64_t low;
  uint64_t high;
};

template <size_t kBytes>
using WordOfSize =
    std::conditional_t<kBytes <= 2, std::conditional_t<kBytes == 1, uint8_t, uint16_t>,
                       std::conditional_t<kBytes == 4, uint32_t,
                                          std::conditional_t<kBytes == 8, uint64_t, WidestWord>>>;

template <typename T, int kCount>
struct Pack {
  // Whether the pack at that address takes one access.
  LODEN_HOST_DEVICE static bool IsAligned(const T* data) {
    return reinterpret_cast<uintptr_t>(data) % sizeof(Pack) == 0;
  }

  LODEN_HOST_DEVICE static Pack LoadAligned(const T* data) {
    Pack pack;
#ifdef __CUDA_ARCH__
    const auto word = *reinterpret_cast<const WordOfSize<sizeof(Pack)>*>(data);
    data = reinterpret_cast<const T*>(&word);
#endif
    memcpy(static_cast<void*>(&pack), data, sizeof(Pack));
    return pack;
  }

  LODEN_HOST_DEVICE static Pack Load(const T* data, bool is_aligned) {
    if (is_aligned) return LoadAligned(data);
    Pack pack;
    LODEN_UNROLL
    for (int i = 0; i < kCount; ++i) pack.at[i] = data[i];
    return pack;
  }

  LODEN_HOST_DEVICE void StoreAligned(T* data) const {
#ifdef __CUDA_ARCH__
    WordOfSize<sizeof(Pack)> word;
    memcpy(&word, this, sizeof(Pack));
    *reinterpret_cast<decltype(word)*>(data) = word;
#else
    memcpy(static_cast<void*>(data), this, sizeof(Pack));
#endif
  }

  // The first `count` elements.
  LODEN_HOST_DEVICE void Store(T* data, int count = kCount, int64_t stride = 1) const {
    if (count == kCount && stride == 1 && IsAligned(data)) return StoreAligned(data);
    LODEN_UNROLL
    for (int i = 0; i < kCount; ++i) {
      if (i < count) data[i * stride] = at[i];
    }
  }

  T at[kCount];
};

}  // namespace loden::device

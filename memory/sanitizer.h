#pragma once

// Shows AddressSanitizer which parts of a cache's memory are in use. It is found at run time, so
// this works for a sanitized program that links an ordinary libloden.so.

#include <cstddef>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* data, size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* data, size_t bytes);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace loden::internal {

inline bool HasAddressSanitizer() { return __asan_poison_memory_region != nullptr; }

}  // namespace loden::internal

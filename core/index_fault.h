#pragma once

#include <cstdint>

#include "loden/core/macros.h"

namespace loden {

// Where a queued kernel reports an index that is out of range, in place of following it.
// It lies in pinned memory. The first report stands until the host has thrown it.
struct IndexFault {
  enum State : int { kEmpty, kWriting, kReady };

  // `operator_name` is a host string that lives forever.
  LODEN_HOST_DEVICE void Report(const char* operator_name, int64_t bad_index, int64_t row_count) {
    int expected = kEmpty;
#ifdef __CUDA_ARCH__
    if (atomicCAS(&state, expected, kWriting) != expected) return;
#else
    if (!__atomic_compare_exchange_n(&state, &expected, kWriting, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED)) {
      return;
    }
#endif
    name = operator_name;
    index = bad_index;
    limit = row_count;
#ifdef __CUDA_ARCH__
    __threadfence_system();
    *static_cast<volatile int*>(&state) = kReady;
#else
    __atomic_store_n(&state, kReady, __ATOMIC_RELEASE);
#endif
  }

  int state = kEmpty;
  const char* name = nullptr;
  int64_t index = 0;
  int64_t limit = 0;
};

// Throws the Error that every back end gives for such an index.
[[noreturn]] void ThrowBadIndex(int64_t index, int64_t limit);

}  // namespace loden

#pragma once

#include <cstdint>

#include "loden/core/macros.h"

namespace loden {

// A record of an index that was out of range. It lies in pinned memory. The first report
// stands until the host has thrown it.
struct IndexFault {
  enum State : int { kEmpty, kWriting, kReady };

  int state = kEmpty;
  uint64_t ticket = 0;
  const char* name = nullptr;
  int64_t index = 0;
  int64_t limit = 0;
};

// How one queued kernel reports such an index, in place of following it.
struct IndexReporter {
  // `operator_name` is a host string that lives forever.
  LODEN_HOST_DEVICE void Report(const char* operator_name, int64_t index, int64_t limit) const {
    int expected = IndexFault::kEmpty;
#ifdef __CUDA_ARCH__
    if (atomicCAS(&fault->state, expected, IndexFault::kWriting) != expected) return;
#else
    if (!__atomic_compare_exchange_n(&fault->state, &expected, IndexFault::kWriting, false,
                                     __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
      return;
    }
#endif
    fault->ticket = ticket;
    fault->name = operator_name;
    fault->index = index;
    fault->limit = limit;
#ifdef __CUDA_ARCH__
    __threadfence_system();
    *static_cast<volatile int*>(&fault->state) = IndexFault::kReady;
#else
    __atomic_store_n(&fault->state, IndexFault::kReady, __ATOMIC_RELEASE);
#endif
  }

  IndexFault* fault;
  uint64_t ticket;  // The kernel's position in its stream.
};

// Throws the Error that every back end gives for such an index.
[[noreturn]] void ThrowBadIndex(int64_t index, int64_t limit);

}  // namespace loden

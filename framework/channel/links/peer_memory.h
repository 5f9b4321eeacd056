#pragma once

#include <fcntl.h>

#include <memory>

#include "loden/framework/channel/channel_error.h"
#include "loden/memory/allocators/shared_memory_allocator.h"

namespace loden::channel {

// Maps shared memory that the peer has sent, provided that the peer cannot take it away.
inline std::shared_ptr<Allocation> MapPeerMemory(const SharedMemoryHandle& handle) {
  const int seals = fcntl(handle.fd, F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) {
    Fail(Reason::kMalformed, "the peer's shared memory is not sealed against shrinking");
  }
  return MapSharedMemory(handle);
}

}  // namespace loden::channel

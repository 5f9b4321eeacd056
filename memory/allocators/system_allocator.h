#pragma once

#include "loden/memory/allocators/direct_allocator.h"

namespace loden {

// Memory straight from a back end: the host's (in huge pages from 2 MiB up), a device's, or pinned.
// Each call is slow, so put a CachingAllocator above it.
class SystemAllocator final : public DirectAllocator {
 public:
  explicit SystemAllocator(MemorySpace space = {}) : DirectAllocator(space) {}

  // What is committed through these is not in this allocator's statistics, but in the cache's.
  std::unique_ptr<VirtualRange> ReserveAddresses(size_t bytes) override;

 private:
  Grant Obtain(size_t bytes, size_t alignment, const Stream& stream) override;
};

}  // namespace loden

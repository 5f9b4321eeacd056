#pragma once

#include <memory>
#include <optional>

#include "loden/memory/allocators/direct_allocator.h"

namespace loden {

// Says where an allocation lies in shared memory. Pass the descriptor to the other process by
// inheritance or over a Unix socket. It opens the whole block, neighbours included.
struct SharedMemoryHandle {
  int fd;
  size_t offset;
  size_t size;
};

// Host memory that another process can map. It has no name in any file system, and goes when the
// last process lets go of it. Each block holds a file descriptor, so put a CachingAllocator above
// it for many small ones, and keep each alive until the other process has done with it.
class SharedMemoryAllocator final : public DirectAllocator {
 public:
  SharedMemoryAllocator() : DirectAllocator(Place()) {}

  // For an allocation of such an allocator or of one above it. The descriptor is closed with the
  // block.
  SharedMemoryHandle HandleOf(const Allocation& allocation) const;

 private:
  Grant Obtain(size_t bytes, size_t alignment, const Stream& stream) override;
};

// As HandleOf, whichever SharedMemoryAllocator the allocation comes from, if it comes from any.
std::optional<SharedMemoryHandle> FindSharedMemory(const Allocation& allocation);

// The other process's end. The descriptor stays the caller's, and may be closed at once.
// Nothing orders the two processes' accesses.
std::shared_ptr<Allocation> MapSharedMemory(const SharedMemoryHandle& handle);

}  // namespace loden

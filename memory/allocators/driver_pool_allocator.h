#pragma once

#include <memory>

#include "loden/memory/allocator.h"

namespace loden {

// A device's memory from a stream-ordered pool of its driver, as with cudaMallocAsync. Each call
// reaches the driver, so it is slower than a CachingAllocator, but the driver can take its spare
// memory back for other allocations in the process. Otherwise that is kept until Release.
class DriverPoolAllocator final : public Allocator {
 public:
  // Throws if the place has no such pool.
  explicit DriverPoolAllocator(Place place);

  AllocatorStats Stats() const override;
  void Release() override;

 private:
  class Pool;

  std::shared_ptr<Allocation> DoAllocate(size_t bytes, size_t alignment,
                                         const Stream& stream) override;

  std::shared_ptr<Pool> pool_;
};

}  // namespace loden

#pragma once

#include <limits>
#include <memory>

#include "loden/memory/allocator.h"
#include "loden/memory/allocators/usage_counter.h"

namespace loden {

// Refuses to have more than `limit` requested bytes alive at once. Above a cache it limits what a
// program uses; below one, what the cache holds.
//
// Its counts and its peak are exact with any number of threads, and cover only what passes through
// it, so with no limit it measures one part of a program. Reserved bytes are the upstream's.
class LimitAllocator final : public AllocatorWrapper {
 public:
  explicit LimitAllocator(std::shared_ptr<Allocator> upstream,
                          size_t limit = std::numeric_limits<size_t>::max());

  AllocatorStats Stats() const override;

 private:
  struct Usage {
    internal::UsageCounter promised;  // Includes requests that the upstream may yet refuse.
    internal::UsageCounter granted;
  };

  std::shared_ptr<Allocation> DoAllocate(size_t bytes, size_t alignment,
                                         const Stream& stream) override;

  size_t limit_;
  std::shared_ptr<Usage> usage_ = std::make_shared<Usage>();
};

}  // namespace loden

#include "loden/memory/allocators/limit_allocator.h"

#include <utility>

namespace loden {

LimitAllocator::LimitAllocator(std::shared_ptr<Allocator> upstream, size_t limit)
    : AllocatorWrapper(std::move(upstream)), limit_(limit) {}

AllocatorStats LimitAllocator::Stats() const {
  return usage_->granted.StatsOver(upstream()->Stats());
}

std::shared_ptr<Allocation> LimitAllocator::DoAllocate(size_t bytes, size_t alignment,
                                                       const Stream& stream) {
  if (!usage_->promised.TryAdd(bytes, limit_)) {
    ThrowOutOfMemory(bytes, "the limit is " + FormatBytes(limit_));
  }
  try {
    auto allocation = Rewrap(upstream()->Allocate(bytes, alignment, stream), 0, bytes,
                             [usage = usage_, bytes](std::shared_ptr<Allocation> inner) {
                               inner.reset();
                               usage->granted.Remove(bytes);
                               usage->promised.Remove(bytes);
                             });
    usage_->granted.TryAdd(bytes);
    return allocation;
  } catch (...) {
    usage_->promised.Remove(bytes);
    throw;
  }
}

}  // namespace loden

#pragma once

#include <functional>
#include <memory>

#include "loden/memory/allocator.h"
#include "loden/memory/allocators/usage_counter.h"

namespace loden {

// A base for allocators that get each block from outside Loden and keep none spare. Dropping an
// allocation never blocks: its block is freed when the streams that used it are done. Its
// statistics are exact, and count a block until then.
class DirectAllocator : public Allocator {
 public:
  using Allocator::Allocator;

  AllocatorStats Stats() const override { return usage_->Stats(); }
  void Release() override;

 protected:
  struct Grant {
    void* data = nullptr;  // Null when memory has run out.
    // Runs once, on any thread, perhaps after the allocator is gone. It must not throw.
    std::function<void()> free = {};
  };
  // For `bytes` above zero.
  virtual Grant Obtain(size_t bytes, size_t alignment, const Stream& stream) = 0;

 private:
  std::shared_ptr<Allocation> DoAllocate(size_t bytes, size_t alignment,
                                         const Stream& stream) final;

  std::shared_ptr<internal::UsageCounter> usage_ = std::make_shared<internal::UsageCounter>();
};

}  // namespace loden

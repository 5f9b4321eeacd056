#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

#include "loden/framework/context.h"

namespace loden::internal {

// Eigen's temporaries, from a Context's allocator and for use on its stream. Thread-safe.
class EigenScratch {
 public:
  explicit EigenScratch(const Context& ctx) : ctx_(ctx) {}

  void* Allocate(size_t bytes) {
    const auto block = ctx_.allocator().Allocate(bytes, kDefaultAlignment, ctx_.stream());
    void* data = block->Write(ctx_.stream());
    const std::lock_guard lock(mutex_);
    blocks_[data] = block;
    return data;
  }

  void Free(void* data) {
    const std::lock_guard lock(mutex_);
    blocks_.erase(data);
  }

 private:
  const Context& ctx_;
  std::mutex mutex_;
  std::map<void*, std::shared_ptr<Allocation>> blocks_;
};

}  // namespace loden::internal

#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "loden/core/error.h"
#include "loden/memory/allocator.h"

namespace loden {

struct RetryOptions {
  // How long to wait for other threads to free memory.
  std::chrono::milliseconds deadline{0};
  // Called after each refusal, on the allocating thread and with no lock held, so it may drop
  // tensors. It returns true if it freed something, and the request is then tried again at once.
  std::function<bool(size_t bytes, const OutOfMemory& refusal)> on_out_of_memory = {};
};

// Tries again when its upstream is out of memory, and throws the last refusal when it gives up.
class RetryAllocator final : public AllocatorWrapper {
 public:
  RetryAllocator(std::shared_ptr<Allocator> upstream, RetryOptions options);

 private:
  std::shared_ptr<Allocation> DoAllocate(size_t bytes, size_t alignment,
                                         const Stream& stream) override;

  RetryOptions options_;
};

}  // namespace loden

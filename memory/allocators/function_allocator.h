#pragma once

#include <functional>
#include <utility>

#include "loden/core/error.h"
#include "loden/memory/allocators/direct_allocator.h"

namespace loden {

// An embedder's own allocate and free functions as an Allocator. Both must be thread-safe.
class FunctionAllocator final : public DirectAllocator {
 public:
  // Returns memory that is ready for use on the stream, or null when there is none left.
  using AllocateFunction =
      std::function<void*(size_t bytes, size_t alignment, const Stream& stream)>;
  // Called when no stream uses the block, perhaps on another thread. It must not throw.
  using FreeFunction = std::function<void(void* data, size_t bytes)>;

  FunctionAllocator(MemorySpace space, AllocateFunction allocate, FreeFunction free)
      : DirectAllocator(space),
        allocate_(std::move(allocate)),
        free_(std::make_shared<FreeFunction>(std::move(free))) {
    LODEN_REQUIRE(allocate_ && *free_, kInvalidArgument,
                  "a FunctionAllocator needs both functions");
  }

 private:
  Grant Obtain(size_t bytes, size_t alignment, const Stream& stream) override {
    void* data = allocate_(bytes, alignment, stream);
    return {data, [free = free_, data, bytes] { (*free)(data, bytes); }};
  }

  AllocateFunction allocate_;
  std::shared_ptr<FreeFunction> free_;
};

}  // namespace loden

#pragma once

#include <cstdint>

#include "loden/framework/context.h"
#include "loden/memory/storage.h"

namespace loden::internal {

// One CPU task's working memory, from the Context's allocator.
template <typename T>
class Scratch {
 public:
  explicit Scratch(const Context& ctx) : ctx_(ctx) {}

  // Uninitialised. It is valid until the next call.
  T* Take(int64_t count) {
    if (count > capacity_) {
      storage_ = Storage(ctx_.allocator().Allocate(count * sizeof(T)));
      data_ = static_cast<T*>(storage_.Write(ctx_.stream()));
      capacity_ = count;
    }
    return data_;
  }

 private:
  const Context& ctx_;
  Storage storage_;
  T* data_ = nullptr;
  int64_t capacity_ = 0;
};

}  // namespace loden::internal

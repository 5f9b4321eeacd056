#pragma once

// Recycles the heap objects behind std::shared_ptr<Allocation>, which would otherwise cost more
// than a cached block does. For libloden.so's own sources.

#include <cstddef>
#include <memory>

#include "loden/memory/allocation.h"

namespace loden::internal {

class HandleCache {
 public:
  static constexpr size_t kHandleBytes = sizeof(Allocation) + 2 * sizeof(void*);

  static void* Take() {
    Handle* handle = local_.first;
    if (handle == nullptr) [[unlikely]]
      return Refill();
    local_.first = handle->next;
    ++local_.room;
    return handle;
  }

  static void Put(void* memory) noexcept {
    if (local_.room == 0) [[unlikely]]
      return Overflow(memory);
    local_.first = new (memory) Handle{local_.first};
    --local_.room;
  }

 private:
  struct Handle {
    Handle* next;
  };
  struct Local {
    Handle* first;
    int room;  // Zero, too, before the thread's first use and after its exit.
    bool started;
    bool ended;
  };
  class Depot;

  static void* Refill();
  static void Overflow(void* memory) noexcept;
  static bool Start();
  static void Delete(Handle* chain);

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local Local local_ = {};
};

template <typename T>
struct HandleAllocator {
  using value_type = T;

  HandleAllocator() = default;
  template <typename U>
  explicit HandleAllocator(HandleAllocator<U> /*other*/) {}

  T* allocate(size_t /*one*/) {
    static_assert(sizeof(T) <= HandleCache::kHandleBytes);
    return static_cast<T*>(HandleCache::Take());
  }
  void deallocate(T* handle, size_t /*one*/) noexcept { HandleCache::Put(handle); }
};

inline std::shared_ptr<Allocation> MakeAllocation(void* data, size_t size, MemorySpace space,
                                                  StreamId stream, Allocation::Releaser release,
                                                  void* owner) {
  return std::allocate_shared<Allocation>(HandleAllocator<Allocation>(), data, size, space, stream,
                                          release, owner);
}

}  // namespace loden::internal

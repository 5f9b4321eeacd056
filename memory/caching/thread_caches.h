#pragma once

#include "loden/memory/caching/heap.h"
#include "loden/memory/caching/thread_cache.h"

namespace loden::internal {

// Finds the calling thread's cache for a heap. A cache keeps its heap's record alive, so no block
// needs a reference count, and is emptied when its thread ends.
class ThreadCaches {
 public:
  // A thread that is ending gets a shared stand-in whose gate never opens.
  static ThreadCache* For(Heap& heap) { return latest_.heap == &heap ? latest_.cache : Find(heap); }
  // Null unless it is the heap that this thread used last.
  static ThreadCache* IfLatest(const Heap& heap) {
    return __builtin_expect(latest_.heap == &heap, 1) ? latest_.cache : nullptr;
  }

 private:
  struct Latest {
    const Heap* heap;
    ThreadCache* cache;
  };
  class Table;

  static ThreadCache* Find(Heap& heap);

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local Latest latest_ = {};
};

}  // namespace loden::internal

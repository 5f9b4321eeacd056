#pragma once

#include <cstddef>

#include "loden/core/observer.h"
#include "loden/memory/memory_space.h"
#include "loden/memory/sanitizer.h"

namespace loden::internal {

// Tells the tools that watch memory, a back end's Observer and AddressSanitizer, what an allocator
// does inside the blocks that it carves up.
class ReuseMonitor {
 public:
  explicit ReuseMonitor(MemorySpace space)
      : observer_(space.owner().backend().observer()),
        poisons_(HasAddressSanitizer() &&
                 (space.place().is_cpu() || space.owner().backend().traits().memory_is_on_host)) {}

  bool active() const { return observer_ != nullptr || poisons_; }
  // To leave after each block, so that an overrun does not land in the next.
  size_t red_zone() const { return poisons_ ? 64 : 0; }

  void Acquired(const void* data, size_t bytes, bool for_host) const {
    if (observer_ != nullptr) observer_->OnAcquire(data, bytes, for_host);
    Unpoison(data, bytes);
  }
  void Released(const void* data, size_t bytes) const {
    if (observer_ != nullptr) observer_->OnRelease(data, bytes);
  }

  // Only for memory that no queued work uses: `sim` runs that work under the sanitizer too.
  void Poison(const void* data, size_t bytes) const {
    if (poisons_) __asan_poison_memory_region(data, bytes);
  }
  void Unpoison(const void* data, size_t bytes) const {
    if (poisons_) __asan_unpoison_memory_region(data, bytes);
  }

 private:
  Observer* observer_;
  bool poisons_;
};

}  // namespace loden::internal

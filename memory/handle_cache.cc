#include "loden/memory/handle_cache.h"

#include <mutex>
#include <utility>
#include <vector>

#include "loden/core/fork.h"
#include "loden/memory/sanitizer.h"

namespace loden::internal {
namespace {

constexpr int kChainLength = 128;

}  // namespace

// Full chains, on their way from threads that free to threads that allocate.
class HandleCache::Depot {
 public:
  static Depot& Get() {
    static auto* depot = new Depot;
    return *depot;
  }

  Handle* Take() {
    const std::lock_guard lock(mutex_);
    return count_ == 0 ? nullptr : chains_[--count_];
  }

  bool TryPut(Handle* chain) {
    const std::lock_guard lock(mutex_);
    if (count_ == kCapacity) return false;
    chains_[count_++] = chain;
    return true;
  }

 private:
  static constexpr int kCapacity = 512;

  ForkSafeMutex mutex_;
  Handle* chains_[kCapacity] = {};
  int count_ = 0;
};

// Returns whether this thread may keep handles.
bool HandleCache::Start() {
  struct Cleanup {
    ~Cleanup() {
      Delete(std::exchange(local_, {.first = nullptr, .room = 0, .started = true, .ended = true})
                 .first);
    }
  };
  if (!std::exchange(local_.started, true)) {
    local_.ended = HasAddressSanitizer();  // Which finds more when objects are really freed.
    local_.room = local_.ended ? 0 : kChainLength;
    thread_local const Cleanup cleanup;
  }
  return !local_.ended;
}

void* HandleCache::Refill() {
  if (Start()) local_.first = Depot::Get().Take();
  if (local_.first == nullptr) return ::operator new(kHandleBytes);
  local_.room = 0;
  return Take();
}

void HandleCache::Overflow(void* memory) noexcept {
  if (!Start()) return ::operator delete(memory);
  if (local_.room == 0) {
    Handle* chain = std::exchange(local_.first, nullptr);
    if (!Depot::Get().TryPut(chain)) Delete(chain);
    local_.room = kChainLength;
  }
  Put(memory);
}

void HandleCache::Delete(Handle* chain) {
  while (chain != nullptr) ::operator delete(std::exchange(chain, chain->next));
}

}  // namespace loden::internal

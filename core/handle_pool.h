#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "loden/core/fork.h"
#include "loden/core/place.h"

namespace loden::internal {

// The idle handles of one type, by place, for handles that are costly to make. Thread-safe.
template <typename Handle>
class HandlePool {
 public:
  static std::optional<Handle> Take(Place place) {
    auto& pool = PerProcess<HandlePool>();
    const std::lock_guard lock(pool.mutex_);
    std::vector<Handle>& idle = pool.idle_[place];
    if (idle.empty()) return std::nullopt;
    const Handle handle = idle.back();
    idle.pop_back();
    return handle;
  }

  static void Put(Place place, Handle handle) {
    auto& pool = PerProcess<HandlePool>();
    const std::lock_guard lock(pool.mutex_);
    pool.idle_[place].push_back(handle);
  }

 private:
  std::mutex mutex_;
  std::map<Place, std::vector<Handle>> idle_;
};

}  // namespace loden::internal

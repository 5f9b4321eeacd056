#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "loden/core/backend_extensions.h"

namespace loden::sim {

// What a stream is asked to do while it is being captured. Not thread-safe.
class Capture {
 public:
  using Step = std::function<void(Backend& sim, NativeStream stream)>;

  void Add(Step step, std::span<const MemoryAccess> accesses);
  // Says that the next task is a kernel.
  void Announce(std::string_view name, std::span<const MemoryAccess> accesses);
  // Refuses one that is not, and then leaves it to the caller.
  void AddTask(std::function<void()>&& task);
  void Keep(std::shared_ptr<void> object) { kept_.push_back(std::move(object)); }

  bool Touches(const void* data, size_t bytes) const;

  // Throws, as all that follows will: that is what CUDA does for a call that capture forbids.
  [[noreturn]] void Ruin(std::string_view cause);

  // A graph that makes the same calls of the back end again, so that the checker sees each replay.
  std::unique_ptr<NativeGraph> Finish(Backend& sim) &&;

 private:
  class Graph;
  struct Kernel {
    std::string name;
    std::vector<MemoryAccess> accesses;
  };

  void RequireWhole() const;

  std::vector<Step> steps_;
  std::set<const void*> touched_;  // Where each access begins.
  std::vector<std::shared_ptr<void>> kept_;
  std::optional<Kernel> announced_;
  std::string ruined_by_;
};

}  // namespace loden::sim

#include "loden/core/sim/pool.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "loden/core/handle_pool.h"

namespace loden::sim {
namespace {

using Events = internal::HandlePool<NativeEvent>;

class Pool final : public DevicePool {
 public:
  explicit Pool(Place place) : place_(place), sim_(place.backend()) {}
  ~Pool() override { Trim(); }

  void* Allocate(NativeStream stream, size_t bytes) override {
    const std::lock_guard lock(mutex_);
    for (auto [next, last] = spare_.equal_range(bytes); next != last; ++next) {
      const Spare spare = next->second;
      if (spare.stream != stream.handle && !sim_.IsDone(spare.freed)) continue;
      sim_.Wait(stream, spare.freed);  // The handle may be a new stream's by now.
      spare_.erase(next);
      Events::Put(place_, spare.freed);
      sim_.observer()->OnAcquire(spare.data, bytes, /*for_host=*/false);
      return spare.data;
    }
    void* data = sim_.Allocate(place_.device(), MemoryKind::kDevice, bytes);
    if (data != nullptr) reserved_.bytes += bytes;
    reserved_.peak_bytes = std::max(reserved_.peak_bytes, reserved_.bytes);
    return data;
  }

  void Free(NativeStream stream, void* data, size_t bytes) noexcept override {
    const std::optional<NativeEvent> idle = Events::Take(place_);
    const NativeEvent freed = idle ? *idle : sim_.CreateEvent(place_.device());
    sim_.Record(freed, stream);
    sim_.observer()->OnRelease(data, bytes);
    const std::lock_guard lock(mutex_);
    spare_.emplace(bytes, Spare{data, stream.handle, freed});
  }

  void Trim() override {
    const std::lock_guard lock(mutex_);
    std::erase_if(spare_, [&](const auto& entry) {
      const auto& [bytes, spare] = entry;
      if (!sim_.IsDone(spare.freed)) return false;
      sim_.Free(place_.device(), MemoryKind::kDevice, spare.data, bytes);
      Events::Put(place_, spare.freed);
      reserved_.bytes -= bytes;
      return true;
    });
  }

  Reserved reserved() const override {
    const std::lock_guard lock(mutex_);
    return reserved_;
  }

 private:
  struct Spare {
    void* data;
    void* stream;
    NativeEvent freed;
  };

  const Place place_;
  Backend& sim_;
  mutable std::mutex mutex_;
  std::multimap<size_t, Spare> spare_;
  Reserved reserved_ = {};
};

}  // namespace

std::unique_ptr<DevicePool> OpenPool(Place place) { return std::make_unique<Pool>(place); }

}  // namespace loden::sim

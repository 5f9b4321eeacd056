#include "loden/memory/allocators/driver_pool_allocator.h"

#include <glog/logging.h>

#include <algorithm>
#include <mutex>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "loden/core/arithmetic.h"
#include "loden/core/capture.h"
#include "loden/core/driver_pool.h"
#include "loden/core/error.h"
#include "loden/core/fork.h"
#include "loden/core/janitor.h"
#include "loden/core/stream_state.h"
#include "loden/memory/allocators/usage_counter.h"
#include "loden/memory/handle_cache.h"
#include "loden/memory/recording.h"

namespace loden {
namespace {

using internal::StreamState;

std::unique_ptr<DevicePool> OpenPool(Place place) {
  DriverPool* driver = place.backend().driver_pool();
  auto pool = driver == nullptr ? nullptr : driver->Open(place.device());
  LODEN_REQUIRE(pool != nullptr, kInvalidArgument, place, " has no driver's pool");
  return pool;
}

}  // namespace

// It lives until its allocator is gone and its last block is freed.
class DriverPoolAllocator::Pool : public std::enable_shared_from_this<Pool> {
 public:
  explicit Pool(Place place) : device_pool_(OpenPool(place)), idle_(Stream::Create(place)) {}

  ~Pool() {
    const auto* pool = device_pool_.release();
    try {
      RunAfter(PendingFrees(), [pool] { delete pool; });
    } catch (const Error& error) {
      VLOG(1) << "abandoning a driver's pool: " << error.what();
    }
  }

  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  // Null when memory has run out.
  std::shared_ptr<Allocation> Allocate(size_t bytes, size_t alignment, const Stream& stream) {
    // In a capture the driver would give the block to the graph.
    const bool in_stream = stream.place() == idle_.place() && !IsCapturing(stream);
    const size_t padded = std::max<size_t>(bytes, 1) + AlignmentSlack(alignment, kBackendAlignment);
    auto loan = std::make_unique<Loan>(shared_from_this(), padded, bytes);
    loan->data = device_pool_->Allocate((in_stream ? stream : idle_).native(), padded);
    if (loan->data == nullptr) return nullptr;
    if (!in_stream) idle_.Synchronize();
    auto allocation =
        internal::MakeAllocation(AlignUp(loan->data, alignment), bytes, idle_.place(),
                                 in_stream ? stream.id() : StreamId::kHost, &Return, loan.get());
    std::ignore = loan.release();
    usage_.TryAdd(bytes);
    return allocation;
  }

  void Release() {
    FinishFencedTasks();
    PendingFrees().Drain();
    device_pool_->Trim();
  }

  AllocatorStats Stats() const {
    const auto [bytes, peak_bytes] = device_pool_->reserved();
    return usage_.StatsOver({.reserved_bytes = bytes, .peak_reserved_bytes = peak_bytes});
  }

 private:
  struct Loan {
    void FreeOn(NativeStream stream) const {
      pool->device_pool_->Free(stream, data, padded_bytes);
      pool->usage_.Remove(bytes);
    }

    std::shared_ptr<Pool> pool;
    size_t padded_bytes;
    size_t bytes;
    void* data = nullptr;
  };

  static void Return(Allocation& allocation) noexcept {
    const std::unique_ptr<Loan> loan(static_cast<Loan*>(allocation.owner()));
    const std::optional<StreamId> user = allocation.log().SoleUser();
    if (user && loan->pool->TryFreeInStream(*user, *loan)) return;
    AfterLastUse(allocation, [late = *loan] { late.FreeOn(late.pool->idle_.native()); });
  }

  bool TryFreeInStream(StreamId stream, const Loan& loan) noexcept {
    if (stream == StreamId::kHost || fork_generation_ != ForkGeneration()) return false;
    try {
      const auto state = StreamState::Find(stream);
      if (state == nullptr || state->place() != idle_.place()) return false;
      NoteFreeOn(stream);
      return state->IfRunning([&](NativeStream native) { loan.FreeOn(native); });
    } catch (const Error&) {
      return false;  // The device is lost, which AfterLastUse logs.
    }
  }

  void NoteFreeOn(StreamId stream) {
    const std::lock_guard lock(mutex_);
    if (!freed_on_.insert(stream).second || freed_on_.size() < prune_at_) return;
    std::erase_if(freed_on_, [](StreamId id) { return StreamState::Find(id) == nullptr; });
    prune_at_ += freed_on_.size();
  }

  Fence PendingFrees() {
    Fence fence;
    fence.Add(Event::After(idle_.id()));
    const std::lock_guard lock(mutex_);
    for (const StreamId stream : freed_on_) fence.Add(Event::After(stream));
    return fence;
  }

  std::unique_ptr<DevicePool> device_pool_;
  const Stream idle_;  // For calls that have no stream of their own. It never waits for another.
  const uint32_t fork_generation_ = ForkGeneration();
  internal::UsageCounter usage_;

  ForkSafeMutex mutex_;
  std::unordered_set<StreamId> freed_on_;
  size_t prune_at_ = 16;
};

DriverPoolAllocator::DriverPoolAllocator(Place place)
    : Allocator(place), pool_(std::make_shared<Pool>(place)) {}

AllocatorStats DriverPoolAllocator::Stats() const { return pool_->Stats(); }

void DriverPoolAllocator::Release() { pool_->Release(); }

std::shared_ptr<Allocation> DriverPoolAllocator::DoAllocate(size_t bytes, size_t alignment,
                                                            const Stream& stream) {
  if (const auto* recording = internal::Recording::Of(stream.id()))
    return recording->Allocate(*this, bytes, alignment);
  if (auto allocation = pool_->Allocate(bytes, alignment, stream)) return allocation;
  Release();
  if (auto allocation = pool_->Allocate(bytes, alignment, stream)) return allocation;
  ThrowOutOfMemory(bytes);
}

}  // namespace loden

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "loden/core/fork.h"
#include "loden/memory/allocators/caching_allocator.h"
#include "loden/memory/caching/block_store.h"
#include "loden/memory/caching/budget.h"
#include "loden/memory/caching/depot.h"
#include "loden/memory/caching/thread_cache.h"

namespace loden::internal {

// The shared part of a CachingAllocator: when to grow, when to give memory back, and the traffic
// with the threads' caches. It outlives its allocator until its last block is freed. Thread-safe.
class Heap : public std::enable_shared_from_this<Heap> {
 public:
  Heap(std::shared_ptr<Allocator> upstream, const CachingOptions& options);

  // Blocks start at, and are, multiples of this.
  size_t granule() const { return granule_; }
  const ReuseMonitor& monitor() const { return monitor_; }
  bool closed() const { return closed_; }
  ThreadCache& no_cache() { return no_cache_; }

  // A block of at least `bytes`, or null when memory has run out. `cache` is the calling thread's,
  // and `requested` is for the statistics.
  Block* Allocate(size_t bytes, size_t requested, StreamId stream, ThreadCache& cache);
  // For a block that only `block->stream` may still be using.
  void Free(Block* block, size_t requested, ThreadCache& cache) noexcept;
  // For one that is no use to anyone until its users are done.
  void FreeAfter(const AccessLog& users, Block* block, size_t requested,
                 ThreadCache& cache) noexcept;

  void Attach(ThreadCache& cache);
  void Detach(ThreadCache& cache);

  AllocatorStats Stats() const;
  size_t LargestFreeBlock();
  void Release();
  // The allocator is going: gives back all that it can, now and as blocks are freed.
  void Close() noexcept;

 private:
  // The heap's lock. Segments that are dropped under it go back to the upstream after it, since
  // that may block or run a user's code.
  struct Section {
    explicit Section(Heap& heap) : lock(heap.mutex_) {}
    void Unlock() {
      lock.unlock();
      dropped.clear();
    }

    Segments dropped;
    std::unique_lock<ForkSafeMutex> lock;
  };

  int TierOf(size_t bytes) const;
  Block* TakeFromDepot(int size_class, StreamId stream, ThreadCache& cache);
  Block* TakeBacked(size_t bytes, int tier, StreamId stream);
  Block* AllocateSlowly(size_t bytes, StreamId stream, Section& section);
  Block* Grow(size_t bytes, StreamId stream, bool frugal, Section& section);
  Block* AddSegment(size_t bytes, bool frugal, Section& section);
  size_t Excess(size_t growth, size_t request) const;
  void MakeWayFor(size_t growth, size_t request, Section& section);

  void Retire(Block* block);
  void Retire(Chain chain);
  void Stash(Block* block, ThreadCache& cache);
  void MakeRoom(ThreadCache& cache, size_t bytes);
  void PassOn(ThreadCache& cache, int size_class);
  void Empty(ThreadCache& cache);
  void EmptyAllCaches();
  void ReclaimAll(Section& section);

  AllocatorStats StatsLocked() const;
  void Absorb(Tally& tally);
  void FinishFree(size_t requested, ThreadCache& cache, Section& section) noexcept;
  void FinishIfDone(Section& section) noexcept;
  void WatchForIdleMemory();
  void TrimIdleMemory() noexcept;

  std::shared_ptr<Allocator> upstream_;  // Until Close.
  const ReuseMonitor monitor_;
  const size_t granule_;
  const bool paged_;
  const std::chrono::milliseconds idle_period_;

  mutable ForkSafeMutex mutex_;
  Tally::Totals totals_;
  size_t peak_reserved_bytes_ = 0;
  size_t claimed_bytes_ = 0;         // In blocks that are in use, or in a cache or the depot.
  size_t recent_claimed_bytes_ = 0;  // Its peak since the last look for idle memory.
  size_t peak_claimed_bytes_ = 0;
  size_t max_idle_bytes_;
  std::optional<uint32_t> watching_in_;  // The fork generation, while such a look is due.
  std::atomic<bool> closed_ = false;
  std::shared_ptr<Heap> self_;  // From Close until the last block is freed.
  Budget budget_;
  BlockStore store_;

  std::vector<ThreadCache*> caches_;
  Depot depot_;
  ThreadCache no_cache_;
};

}  // namespace loden::internal

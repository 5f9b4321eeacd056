#include "loden/memory/caching/heap.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "loden/core/arithmetic.h"
#include "loden/core/error.h"
#include "loden/core/janitor.h"

namespace loden::internal {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kEverything = std::numeric_limits<size_t>::max();

// Addresses to reserve, and memory to ask for where that is impossible, for the first two tiers.
constexpr std::array<size_t, 2> kRangeBytes = {4096 * kMiB, 32768 * kMiB};
constexpr std::array<size_t, 2> kSegmentBytes = {4 * kMiB, 32 * kMiB};

// For paths that cannot throw. They fail only if the device is lost or is a parent process's.
template <typename Work>
void UnlessDeviceIsLost(const Work& work) noexcept {
  try {
    work();
  } catch (const Error& error) {
    VLOG(1) << "abandoning cached memory: " << error.what();
  }
}

}  // namespace

Heap::Heap(std::shared_ptr<Allocator> upstream, const CachingOptions& options)
    : upstream_(std::move(upstream)),
      monitor_(upstream_->space()),
      granule_(upstream_->place().is_cpu() ? kDefaultAlignment : kBackendAlignment),
      paged_(upstream_->ReserveAddresses(Segment::kPageBytes) != nullptr),
      idle_period_(options.idle_period),
      max_idle_bytes_(
          options.max_idle_bytes.value_or(upstream_->place().is_cpu() ? 64 * kMiB : kEverything)),
      budget_(paged_),
      store_(this, monitor_) {}

// Pages can be given back from anywhere, so one tier serves all large blocks.
// A segment is given back only whole, so there each tier spans a factor of four.
int Heap::TierOf(size_t bytes) const {
  if (bytes <= ThreadCache::kMaxSmallBytes) return 0;
  if (paged_) return 1;
  const int doublings = static_cast<int>(std::bit_width((bytes - 1) / (8 * kMiB)));
  return std::min(1 + CeilDiv(doublings, 2), BlockStore::kTiers - 1);
}

Block* Heap::Allocate(size_t bytes, size_t requested, StreamId stream, ThreadCache& cache) {
  const bool small = bytes <= ThreadCache::kMaxSmallBytes;
  const int size_class = small ? SizeClassAtLeast(bytes) : 0;
  if (small) bytes = SizeOfClass(size_class);

  Section section(*this);
  Block* block = cache.Pop(bytes, stream);
  if (block == nullptr && small) block = TakeFromDepot(size_class, stream, cache);
  if (block == nullptr) {
    if (!small) Retire(cache.TakeLarge());  // So that best fit sees all the free space.
    block = TakeBacked(bytes, TierOf(bytes), stream);
    if (block == nullptr) [[unlikely]]
      block = AllocateSlowly(bytes, stream, section);
    if (block == nullptr) [[unlikely]]
      return nullptr;
    block->size_class = size_class;
    claimed_bytes_ += bytes;
    recent_claimed_bytes_ = std::max(recent_claimed_bytes_, claimed_bytes_);
    peak_claimed_bytes_ = std::max(peak_claimed_bytes_, claimed_bytes_);
  }
  cache.tally.Allocated(requested);
  Absorb(cache.tally);
  return block;
}

Block* Heap::TakeFromDepot(int size_class, StreamId stream, ThreadCache& cache) {
  const Chain chain = cache.gate.open() ? depot_.Take(size_class, stream) : Chain();
  if (chain.first == nullptr) return nullptr;
  MakeRoom(cache, chain.bytes());
  Retire(cache.Exchange(size_class, chain));
  return cache.Pop(chain.first->size, stream);
}

Block* Heap::TakeBacked(size_t bytes, int tier, StreamId stream) {
  Block* block = store_.Find(bytes, tier, stream);
  if (block == nullptr || !block->segment->IsBacked(block->data, bytes)) return nullptr;
  store_.Claim(block, bytes);
  return block;
}

// Each step costs more than the one before.
Block* Heap::AllocateSlowly(size_t bytes, StreamId stream, Section& section) {
  const int tier = TierOf(bytes);
  store_.Reclaim(/*skipped=*/stream);
  if (Block* block = TakeBacked(bytes, tier, stream)) return block;

  if (Excess(bytes, bytes) > 0) {
    EmptyAllCaches();
    store_.Reclaim();
    if (Block* block = TakeBacked(bytes, tier, stream)) return block;
  }
  if (Block* block = Grow(bytes, stream, /*frugal=*/false, section)) return block;

  ReclaimAll(section);
  if (Block* block = TakeBacked(bytes, tier, stream)) return block;
  store_.Trim(kEverything, section.dropped);
  if (Block* block = Grow(bytes, stream, /*frugal=*/true, section)) return block;

  for (int other = 0; other < BlockStore::kTiers; ++other) {
    if (Block* block = TakeBacked(bytes, other, stream)) return block;
  }
  store_.Trim(kEverything, section.dropped);
  return nullptr;
}

// How far the heap would pass its budget, were it to grow by `growth` for a request.
size_t Heap::Excess(size_t growth, size_t request) const {
  const AllocatorStats stats = StatsLocked();
  return budget_.Excess(stats.reserved_bytes + growth,
                        std::max(stats.peak_allocated_bytes, stats.allocated_bytes + request));
}

void Heap::MakeWayFor(size_t growth, size_t request, Section& section) {
  const size_t before = store_.reserved_bytes();
  if (const size_t excess = Excess(growth, request)) store_.Trim(excess, section.dropped);
  budget_.NoteGivenBack(before - store_.reserved_bytes());
}

Block* Heap::Grow(size_t bytes, StreamId stream, bool frugal, Section& section) {
  Block* block = store_.Find(bytes, TierOf(bytes), stream);
  if (block == nullptr) block = store_.Extend(bytes, TierOf(bytes), stream);
  if (block == nullptr) block = AddSegment(bytes, frugal, section);
  if (block == nullptr) return nullptr;
  store_.Claim(block, bytes);
  MakeWayFor(block->segment->MissingBytes(block->data, bytes), bytes, section);
  const bool backed = store_.Back(block);
  peak_reserved_bytes_ = std::max(peak_reserved_bytes_, store_.reserved_bytes());
  WatchForIdleMemory();
  if (backed) return block;
  store_.Put(block);
  return nullptr;
}

Block* Heap::AddSegment(size_t bytes, bool frugal, Section& section) {
  const int tier = TierOf(bytes);
  const size_t pages = RoundUp(bytes, Segment::kPageBytes);
  const size_t range_bytes = std::max(pages, kRangeBytes[std::min(tier, 1)]);
  const size_t segment_bytes = frugal ? bytes : std::max(pages, tier < 2 ? kSegmentBytes[tier] : 0);
  if (!paged_) MakeWayFor(segment_bytes, bytes, section);

  section.Unlock();
  Segments fresh;
  try {
    if (auto range = paged_ ? upstream_->ReserveAddresses(range_bytes) : nullptr) {
      fresh.emplace_back(std::move(range), range_bytes, monitor_);
    } else if (segment_bytes <= kMaxAllocationBytes) {
      fresh.emplace_back(upstream_->Allocate(segment_bytes, granule_), monitor_);
    }
  } catch (const OutOfMemory& refusal) {
    VLOG(1) << refusal.what();
  }
  section.lock.lock();
  return fresh.empty() ? nullptr : store_.Adopt(fresh, bytes, tier);
}

void Heap::Free(Block* block, size_t requested, ThreadCache& cache) noexcept {
  Section section(*this);
  if (cache.gate.open()) {
    Stash(block, cache);
  } else {
    Retire(block);
  }
  FinishFree(requested, cache, section);
}

void Heap::FreeAfter(const AccessLog& users, Block* block, size_t requested,
                     ThreadCache& cache) noexcept {
  std::optional<Fence> fence;
  UnlessDeviceIsLost([&] { fence = users.Pending(); });
  Section section(*this);
  if (fence) {
    claimed_bytes_ -= block->size;
    store_.PutBehind(*std::move(fence), block);
  }
  FinishFree(requested, cache, section);
}

void Heap::FinishFree(size_t requested, ThreadCache& cache, Section& section) noexcept {
  cache.tally.Freed(requested);
  Absorb(cache.tally);
  WatchForIdleMemory();
  if (closed_) [[unlikely]]
    FinishIfDone(section);
}

void Heap::Retire(Block* block) {
  claimed_bytes_ -= block->size;
  store_.Put(block);
}

void Heap::Retire(Chain chain) {
  while (chain.first != nullptr) Retire(std::exchange(chain.first, chain.first->next));
}

void Heap::Stash(Block* block, ThreadCache& cache) {
  if (block->size > ThreadCache::kMaxSmallBytes) {
    Retire(cache.TakeLarge());
    cache.AllowLarge();
  } else if (block->size > cache.room()) {
    MakeRoom(cache, block->size);
  }
  if (cache.Push(block)) return;
  PassOn(cache, block->size_class);  // Its chain is full.
  cache.Push(block);
}

void Heap::MakeRoom(ThreadCache& cache, size_t bytes) {
  while (bytes > cache.room() && cache.Enlarge()) WatchForIdleMemory();
  if (bytes <= cache.room()) return;
  for (int size_class = 0; size_class < ThreadCache::kClasses; ++size_class)
    PassOn(cache, size_class);
}

void Heap::PassOn(ThreadCache& cache, int size_class) {
  const Chain chain = cache.Exchange(size_class, {});
  if (!depot_.Put(chain)) Retire(chain);
}

void Heap::Empty(ThreadCache& cache) {
  Retire(cache.TakeLarge());
  for (int size_class = 0; size_class < ThreadCache::kClasses; ++size_class) {
    Retire(cache.Exchange(size_class, {}));
  }
  cache.ResetLimits();
}

void Heap::EmptyAllCaches() {
  for (ThreadCache* cache : caches_) cache->gate.Close();
  OwnerGate::Barrier();
  for (ThreadCache* cache : caches_) {
    // A thread that did not survive fork() may have been stopped halfway.
    if (cache->fork_generation == ForkGeneration()) cache->gate.AwaitOwner();
    if (cache->fork_generation == ForkGeneration() || !cache->gate.OwnerIsInside()) Empty(*cache);
    if (!closed_ && OwnerGate::Supported()) cache->gate.Open();
  }
  depot_.Empty([&](Chain chain) { Retire(chain); });
}

void Heap::ReclaimAll(Section& section) {
  section.Unlock();
  FinishFencedTasks();  // They may hold our blocks, or the upstream's.
  section.lock.lock();
  EmptyAllCaches();
  const Fence pending = store_.Pending();
  section.Unlock();
  pending.Drain();
  section.lock.lock();
  store_.Reclaim();
}

void Heap::Attach(ThreadCache& cache) {
  const Section section(*this);
  caches_.push_back(&cache);
  if (!closed_ && OwnerGate::Supported()) cache.gate.Open();
}

void Heap::Detach(ThreadCache& cache) {
  const Section section(*this);
  std::erase(caches_, &cache);
  Empty(cache);
  Absorb(cache.tally);
}

void Heap::Absorb(Tally& tally) {
  totals_.Append(tally.Read());
  tally.Clear();
}

AllocatorStats Heap::Stats() const {
  const std::lock_guard lock(mutex_);
  return StatsLocked();
}

AllocatorStats Heap::StatsLocked() const {
  Tally::Totals totals = totals_;
  for (const ThreadCache* cache : caches_) totals.Append(cache->tally.Read());
  // Tallies that are read while they change may put a free before its allocation.
  const auto at_least_zero = [](int64_t count) {
    return static_cast<size_t>(std::max<int64_t>(count, 0));
  };
  return {.allocated_bytes = at_least_zero(totals.bytes),
          .reserved_bytes = store_.reserved_bytes(),
          .peak_allocated_bytes = std::min(at_least_zero(totals.peak_bytes), peak_claimed_bytes_),
          .peak_reserved_bytes = peak_reserved_bytes_,
          .allocations = at_least_zero(totals.allocations),
          .live_allocations = at_least_zero(totals.allocations - totals.frees)};
}

size_t Heap::LargestFreeBlock() {
  const Section section(*this);
  return store_.LargestFreeBlock();
}

void Heap::Release() {
  Section section(*this);
  ReclaimAll(section);
  store_.Trim(kEverything, section.dropped);
  budget_.Tighten();
}

void Heap::Close() noexcept {
  upstream_.reset();
  Section section(*this);
  closed_ = true;
  self_ = shared_from_this();
  max_idle_bytes_ = 0;
  EmptyAllCaches();
  UnlessDeviceIsLost([&] { store_.Reclaim(); });
  store_.Trim(kEverything, section.dropped);
  WatchForIdleMemory();
  FinishIfDone(section);
}

// May destroy the heap, so it must be the last thing that its caller does.
void Heap::FinishIfDone(Section& section) noexcept {
  if (claimed_bytes_ > 0 || self_ == nullptr) return;
  UnlessDeviceIsLost([&] {
    Fence pending = store_.Pending();
    const auto finish = [self = std::move(self_)] {
      Section last(*self);
      UnlessDeviceIsLost([&] { self->store_.Reclaim(); });
      self->store_.Trim(kEverything, last.dropped);
    };
    section.Unlock();
    RunAfter(std::move(pending), finish);
  });
}

// Any of the memory may come to lie idle in a thread's cache without the heap hearing of it.
void Heap::WatchForIdleMemory() {
  if (store_.reserved_bytes() <= max_idle_bytes_ || watching_in_ == ForkGeneration()) return;
  watching_in_ = ForkGeneration();
  RunAfter(idle_period_, [weak = weak_from_this()] {
    if (const auto heap = weak.lock()) heap->TrimIdleMemory();
  });
}

void Heap::TrimIdleMemory() noexcept {
  Section section(*this);
  EmptyAllCaches();
  bool usable = false;
  UnlessDeviceIsLost([&] {
    store_.Reclaim();
    usable = true;
  });
  const size_t needed = std::exchange(recent_claimed_bytes_, claimed_bytes_);
  const size_t unused = store_.reserved_bytes() - std::min(store_.reserved_bytes(), needed);
  if (unused > max_idle_bytes_) {
    EmptyAllCaches();  // They hold little, but it may be a block in every page.
    store_.Trim(unused - max_idle_bytes_, section.dropped);
  }
  watching_in_.reset();
  // Otherwise all that can go has gone, and only another free can change that.
  if (usable && (needed > claimed_bytes_ || store_.has_pending())) WatchForIdleMemory();
}

}  // namespace loden::internal

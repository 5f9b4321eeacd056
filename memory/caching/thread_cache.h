#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "loden/core/fork.h"
#include "loden/memory/allocators/caching_allocator.h"
#include "loden/memory/caching/block.h"
#include "loden/memory/caching/owner_gate.h"
#include "loden/memory/caching/size_class.h"

namespace loden::internal {

// Blocks of one size class, linked by `next`.
struct Chain {
  size_t bytes() const { return first == nullptr ? 0 : first->size * length; }

  Block* first = nullptr;
  size_t length = 0;
};

// What a thread has allocated and freed since its heap last asked. Only that thread writes it.
class Tally {
 public:
  struct Totals {
    void Append(const Totals& later) {
      peak_bytes = std::max(peak_bytes, bytes + later.peak_bytes);
      bytes += later.bytes;
      allocations += later.allocations;
      frees += later.frees;
    }

    int64_t bytes = 0;
    int64_t peak_bytes = 0;
    int64_t allocations = 0;
    int64_t frees = 0;
  };

  void Allocated(size_t bytes) {
    const int64_t total = Add(bytes_, static_cast<int64_t>(bytes));
    if (total > Get(peak_bytes_)) peak_bytes_.store(total, std::memory_order_relaxed);
    Add(allocations_, 1);
  }
  void Freed(size_t bytes) {
    Add(bytes_, -static_cast<int64_t>(bytes));
    Add(frees_, 1);
  }

  Totals Read() const { return {Get(bytes_), Get(peak_bytes_), Get(allocations_), Get(frees_)}; }
  void Clear() {
    for (auto* counter : {&bytes_, &peak_bytes_, &allocations_, &frees_}) {
      counter->store(0, std::memory_order_relaxed);
    }
  }

 private:
  static int64_t Get(const std::atomic<int64_t>& counter) {
    return counter.load(std::memory_order_relaxed);
  }
  static int64_t Add(std::atomic<int64_t>& counter, int64_t amount) {
    const int64_t sum = Get(counter) + amount;
    counter.store(sum, std::memory_order_relaxed);
    return sum;
  }

  std::atomic<int64_t> bytes_ = 0;
  std::atomic<int64_t> peak_bytes_ = 0;
  std::atomic<int64_t> allocations_ = 0;
  std::atomic<int64_t> frees_ = 0;
};

// One thread's spare blocks from one heap. Its thread calls Take and Put with no lock. The rest
// needs the heap's lock and, from any other thread, the gate shut.
class alignas(64) ThreadCache {
 public:
  static constexpr size_t kMaxBlockBytes = size_t{1} << 20;
  static constexpr int kClasses = SizeClassAtMost(kMaxBlockBytes) + 1;
  static constexpr size_t kMaxChainLength = 128;

  Block* Take(int size_class, StreamId stream, size_t requested) {
    if (!gate.Enter()) [[unlikely]]
      return nullptr;
    Block* block = Pop(size_class, stream);
    gate.Leave();
    if (block != nullptr) [[likely]]
      tally.Allocated(requested);
    return block;
  }

  // False if there is no room.
  bool Put(Block* block, size_t requested) {
    if (!gate.Enter()) [[unlikely]]
      return false;
    const bool kept = Push(block);
    gate.Leave();
    if (kept) [[likely]]
      tally.Freed(requested);
    return kept;
  }

  Block* Pop(int size_class, StreamId stream) {
    Chain& chain = chains_[size_class];
    Block** link = &chain.first;
    // A thread that drives several streams has their blocks mixed.
    for (int tries = 0; *link != nullptr && tries < 4; ++tries, link = &(*link)->next) {
      Block* block = *link;
      if (!block->UsableOn(stream)) [[unlikely]]
        continue;
      *link = block->next;
      --chain.length;
      room_ += block->size;
      return block;
    }
    return nullptr;
  }

  bool Push(Block* block) {
    Chain& chain = chains_[block->size_class];
    if (block->size > room_ || chain.length == kMaxChainLength) [[unlikely]]
      return false;
    block->next = std::exchange(chain.first, block);
    ++chain.length;
    room_ -= block->size;
    return true;
  }

  size_t room() const { return room_; }
  const Chain& chain(int size_class) const { return chains_[size_class]; }
  // The new chain must fit in the room.
  Chain Exchange(int size_class, Chain chain) {
    room_ += chains_[size_class].bytes() - chain.bytes();
    return std::exchange(chains_[size_class], chain);
  }

  OwnerGate gate;
  Tally tally;
  const uint32_t fork_generation = ForkGeneration();

 private:
  size_t room_ = CachingAllocator::kThreadCacheBytes;
  std::array<Chain, kClasses> chains_;
};

}  // namespace loden::internal

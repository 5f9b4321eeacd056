#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "loden/core/fork.h"
#include "loden/memory/allocators/caching_allocator.h"
#include "loden/memory/caching/block.h"
#include "loden/memory/caching/owner_gate.h"
#include "loden/memory/caching/size_class.h"
#include "loden/memory/caching/tally.h"

namespace loden::internal {

// Blocks linked by `next`.
struct Chain {
  // For blocks of one size class.
  size_t bytes() const { return first == nullptr ? 0 : first->size * length; }

  void Push(Block* block) {
    block->next = std::exchange(first, block);
    ++length;
  }

  // Takes the first of the top `kDepth` blocks that `suits`.
  template <int kDepth, typename Suits>
  Block* Pop(const Suits& suits) {
    Block** link = &first;
    for (int tries = 0; tries < kDepth; ++tries, link = &(*link)->next) {
      if (*link == nullptr) [[unlikely]]
        break;
      if (!suits(**link)) [[unlikely]]
        continue;
      --length;
      return std::exchange(*link, (*link)->next);
    }
    return nullptr;
  }

  static constexpr int kReach = 4;

  Block* first = nullptr;
  size_t length = 0;
};

// One thread's spare blocks from one heap: small ones by size class, and the last few large ones.
// Its thread calls Take and Put with no lock. The rest needs the heap's lock and, from any other
// thread, the gate shut.
//
// It starts modest, and its heap lets it hold more when it overflows, until it is next emptied.
class alignas(64) ThreadCache {
 public:
  static constexpr size_t kMaxSmallBytes = size_t{1} << 20;
  static constexpr int kClasses = SizeClassAtMost(kMaxSmallBytes) + 1;
  static constexpr size_t kMaxChainLength = 128;

  // `bytes` is a multiple of the heap's granule.
  Block* Take(size_t bytes, StreamId stream, size_t requested) {
    return TakeWith(requested, [&] { return Pop(bytes, stream); });
  }
  // The common case in a straight line: a small block that this stream has just freed.
  Block* TakeLatest(size_t bytes, StreamId stream, size_t requested) {
    return TakeWith(requested, [&] {
      return PopSmall<1>(bytes, [&](const Block& block) { return block.stream == stream; });
    });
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

  Block* Pop(size_t bytes, StreamId stream) {
    if (bytes > kMaxSmallBytes) {
      return large_.Pop<Chain::kReach>(
          [&](const Block& block) { return block.size == bytes && block.UsableOn(stream); });
    }
    return PopSmall<Chain::kReach>(bytes,
                                   [&](const Block& block) { return block.UsableOn(stream); });
  }

  bool Push(Block* block) {
    if (block->size > kMaxSmallBytes) [[unlikely]] {
      if (large_.length >= large_slots_) return false;
      large_.Push(block);
      return true;
    }
    Chain& chain = small_[block->size_class];
    if (block->size > room_ || chain.length == kMaxChainLength) [[unlikely]]
      return false;
    chain.Push(block);
    room_ -= block->size;
    return true;
  }

  size_t room() const { return room_; }
  // The new chain must fit in the room.
  Chain Exchange(int size_class, Chain chain) {
    room_ += small_[size_class].bytes() - chain.bytes();
    return std::exchange(small_[size_class], chain);
  }
  Chain TakeLarge() { return std::exchange(large_, {}); }

  void AllowLarge() { large_slots_ = Chain::kReach; }
  // False if it is as large as it may be.
  bool Enlarge() {
    if (capacity_ == CachingAllocator::kThreadCacheBytes) return false;
    room_ += std::exchange(capacity_, 2 * capacity_);
    return true;
  }
  // When it is empty.
  void ResetLimits() {
    room_ = capacity_ = kFirstCapacity;
    large_slots_ = 0;
  }

  OwnerGate gate;
  const uint32_t fork_generation = ForkGeneration();
  Tally tally;

 private:
  static constexpr size_t kFirstCapacity = size_t{2} << 20;

  template <typename Pop>
  Block* TakeWith(size_t requested, const Pop& pop) {
    if (!gate.Enter()) [[unlikely]]
      return nullptr;
    Block* block = pop();
    gate.Leave();
    if (block != nullptr) [[likely]]
      tally.Allocated(requested);
    return block;
  }

  template <int kReach, typename Suits>
  Block* PopSmall(size_t bytes, const Suits& suits) {
    Block* block = small_[static_cast<unsigned>(SizeClassAtLeast(bytes))].Pop<kReach>(suits);
    if (block != nullptr) [[likely]]
      room_ += block->size;
    return block;
  }

  size_t room_ = kFirstCapacity;
  size_t capacity_ = kFirstCapacity;
  size_t large_slots_ = 0;
  Chain large_;
  std::array<Chain, kClasses> small_;
};

}  // namespace loden::internal

#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "loden/memory/caching/block.h"
#include "loden/memory/caching/size_class.h"

namespace loden::internal {

// Free blocks by size: a list for each size class, and two levels of bits that say which lists are
// occupied. Insert, Remove and BestFit take constant time.
class FreeIndex {
 public:
  bool empty() const { return occupied_words_ == 0; }

  void Insert(Block* block) {
    const int size_class = SizeClassAtMost(block->size);
    block->size_class = size_class;
    block->free = true;
    block->previous = nullptr;
    block->next = lists_[size_class];
    if (block->next != nullptr) block->next->previous = block;
    lists_[size_class] = block;
    occupied_[size_class / 64] |= Bit(size_class);
    occupied_words_ |= Bit(size_class / 64);
  }

  void Remove(Block* block) {
    const int size_class = block->size_class;
    block->free = false;
    (block->previous != nullptr ? block->previous->next : lists_[size_class]) = block->next;
    if (block->next != nullptr) block->next->previous = block->previous;
    if (lists_[size_class] != nullptr) return;
    occupied_[size_class / 64] &= ~Bit(size_class);
    if (occupied_[size_class / 64] == 0) occupied_words_ &= ~Bit(size_class / 64);
  }

  // The smallest block of at least `bytes`, to within a size class, or null.
  Block* BestFit(size_t bytes) const {
    const int size_class = SizeClassAtMost(bytes);
    Block* block = lists_[size_class];
    for (int tries = 0; block != nullptr && tries < kMaxTries; ++tries, block = block->next) {
      if (block->size >= bytes) return block;
    }
    return FirstFrom(size_class + 1);
  }

  // Visits the blocks of about `bytes` and more, smallest first. `visit` must not change the index.
  template <typename Visit>
  void ForEachFrom(size_t bytes, const Visit& visit) const {
    for (Block* first = FirstFrom(SizeClassAtMost(bytes)); first != nullptr;
         first = FirstFrom(first->size_class + 1)) {
      for (Block* block = first; block != nullptr; block = block->next) visit(block);
    }
  }

 private:
  // A request's own class also holds blocks that are too small for it.
  static constexpr int kMaxTries = 8;

  static uint64_t Bit(int index) { return uint64_t{1} << (index % 64); }

  Block* FirstFrom(int size_class) const {
    int word = size_class / 64;
    uint64_t bits = occupied_[word] & ~(Bit(size_class) - 1);
    if (bits == 0) {
      const uint64_t later_words = occupied_words_ & ~(Bit(word + 1) - 1);
      if (later_words == 0) return nullptr;
      word = std::countr_zero(later_words);
      bits = occupied_[word];
    }
    return lists_[word * 64 + std::countr_zero(bits)];
  }

  uint64_t occupied_words_ = 0;
  std::array<uint64_t, kSizeClassCount / 64 + 1> occupied_ = {};
  std::array<Block*, kSizeClassCount> lists_ = {};
};

}  // namespace loden::internal

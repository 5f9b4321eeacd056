#pragma once

#include <array>
#include <vector>

#include "loden/memory/caching/thread_cache.h"

namespace loden::internal {

// Chains of small blocks on their way from threads that free to threads that allocate, which spares
// them being merged and split again. Not thread-safe.
class Depot {
 public:
  // False if it is full.
  bool Put(Chain chain) {
    if (chain.first == nullptr) return true;
    if (bytes_ + chain.bytes() > CachingAllocator::kThreadCacheBytes || blocks_ >= kMaxBlocks)
      return false;
    chains_[chain.first->size_class].push_back(chain);
    bytes_ += chain.bytes();
    blocks_ += chain.length;
    return true;
  }

  // An empty chain if it has none that starts with a block for `stream`.
  Chain Take(int size_class, StreamId stream) {
    std::vector<Chain>& chains = chains_[size_class];
    if (chains.empty() || !chains.back().first->UsableOn(stream)) return {};
    const Chain chain = chains.back();
    chains.pop_back();
    bytes_ -= chain.bytes();
    blocks_ -= chain.length;
    return chain;
  }

  template <typename Retire>
  void Empty(const Retire& retire) {
    if (blocks_ == 0) return;
    for (std::vector<Chain>& chains : chains_) {
      for (const Chain& chain : chains) retire(chain);
      chains.clear();
    }
    bytes_ = blocks_ = 0;
  }

 private:
  static constexpr size_t kMaxBlocks = 1 << 16;

  std::array<std::vector<Chain>, ThreadCache::kClasses> chains_;
  size_t bytes_ = 0;
  size_t blocks_ = 0;
};

}  // namespace loden::internal

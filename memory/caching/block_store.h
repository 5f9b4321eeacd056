#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "loden/core/fence.h"
#include "loden/core/fork.h"
#include "loden/memory/caching/free_index.h"
#include "loden/memory/caching/segment.h"

namespace loden::internal {

using Segments = std::list<Segment>;

// A heap's segments and its free blocks: best fit, splitting and merging, and which stream may have
// which block. Blocks of different tiers never share a segment, so that a small block that lives
// long does not pin a large one. Not thread-safe.
class BlockStore {
 public:
  static constexpr int kTiers = 6;

  BlockStore(Heap* heap, const ReuseMonitor& monitor) : heap_(heap), monitor_(monitor) {}
  ~BlockStore();
  BlockStore(const BlockStore&) = delete;
  BlockStore& operator=(const BlockStore&) = delete;

  size_t reserved_bytes() const { return reserved_bytes_; }

  // The best free block for `stream`, or null. It may lack pages.
  Block* Find(size_t bytes, int tier, StreamId stream);
  // Makes such a block at the top of a paged segment, or returns null.
  Block* Extend(size_t bytes, int tier, StreamId stream);
  // Takes in the one segment in `fresh`, and returns its free block of at least `bytes`.
  Block* Adopt(Segments& fresh, size_t bytes, int tier);

  // Cuts a free block down to `bytes`, and makes it the caller's.
  void Claim(Block* block, size_t bytes);
  // Puts memory behind all of a claimed block. False if there is not enough.
  bool Back(Block* block);

  // Frees a block for `block->stream` now, and for the others after Reclaim.
  void Put(Block* block);
  // Frees a block that several streams have used.
  void PutBehind(Fence fence, Block* block);

  // Frees for all whatever the streams, other than `skipped`, have got past. Never blocks.
  void Reclaim(StreamId skipped = StreamId::kHost);
  // Passed when Reclaim would free everything that has been put so far.
  Fence Pending();
  bool has_pending() const { return !pools_.empty() || !fenced_.empty(); }

  // Gives back about `bytes` of memory that no stream is using. Whole segments move to `dropped`,
  // to be destroyed outside the heap's lock.
  void Trim(size_t bytes, Segments& dropped);

  size_t LargestFreeBlock();

 private:
  // The free blocks that one stream may still be using.
  struct Pool {
    FreeIndex& operator[](int tier) {
      if (tiers[tier] == nullptr) [[unlikely]]
        tiers[tier] = std::make_unique<FreeIndex>();
      return *tiers[tier];
    }
    std::vector<Block*> Blocks(size_t min_bytes = 0) const;
    bool empty() const;

    std::array<std::unique_ptr<FreeIndex>, kTiers> tiers;
    Event mark;  // Once it is passed, so is every block freed up to `marked_at`.
    uint64_t marked_at = 0;
  };

  Pool& PoolOf(StreamId stream) { return stream == StreamId::kHost ? idle_ : BusyPool(stream); }
  Pool& BusyPool(StreamId stream);
  FreeIndex& IndexOf(const Block* block) { return PoolOf(block->stream)[block->tier]; }

  void Mark(StreamId stream, Pool& pool) const;
  void ReclaimIfPassed(Pool& pool);
  void MakeIdle(Block* block);
  void ForgetInheritedFences();
  Block* Split(Block* block, size_t bytes);
  void AbsorbAbove(Block* block);
  Block* NewBlock(const Block& contents);
  void DeleteBlock(Block* block);

  Heap* heap_;
  ReuseMonitor monitor_;
  Pool idle_;
  std::unordered_map<StreamId, Pool> pools_;
  StreamId latest_stream_ = StreamId::kHost;
  Pool* latest_pool_ = nullptr;
  std::vector<std::pair<Fence, Block*>> fenced_;
  uint32_t fork_generation_ = ForkGeneration();  // Of those fences.
  Segments segments_;
  size_t reserved_bytes_ = 0;
  uint64_t frees_ = 0;
  Block* spare_records_ = nullptr;
  int spare_record_count_ = 0;
};

}  // namespace loden::internal

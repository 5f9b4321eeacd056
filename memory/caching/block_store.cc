#include "loden/memory/caching/block_store.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "loden/core/arithmetic.h"

namespace loden::internal {

std::vector<Block*> BlockStore::Pool::Blocks(size_t min_bytes) const {
  std::vector<Block*> blocks;
  for (const auto& index : tiers) {
    if (index != nullptr)
      index->ForEachFrom(min_bytes, [&](Block* block) { blocks.push_back(block); });
  }
  return blocks;
}

bool BlockStore::Pool::empty() const {
  return std::ranges::all_of(tiers, [](const auto& index) { return !index || index->empty(); });
}

BlockStore::~BlockStore() {
  for (Segment& segment : segments_) {
    for (Block* block = segment.top; block != nullptr;) delete std::exchange(block, block->below);
  }
  while (spare_records_ != nullptr) delete std::exchange(spare_records_, spare_records_->next);
}

BlockStore::Pool& BlockStore::BusyPool(StreamId stream) {
  if (stream != latest_stream_) {
    latest_pool_ = &pools_[stream];
    latest_stream_ = stream;
  }
  return *latest_pool_;
}

Block* BlockStore::Find(size_t bytes, int tier, StreamId stream) {
  Block* idle = idle_[tier].BestFit(bytes);
  if (stream == StreamId::kHost) return idle;
  Block* own = BusyPool(stream)[tier].BestFit(bytes);
  return own != nullptr && (idle == nullptr || own->size <= idle->size) ? own : idle;
}

Block* BlockStore::Extend(size_t bytes, int tier, StreamId stream) {
  for (Segment& segment : segments_) {
    Block* top = segment.top;
    if (!segment.paged() || top->tier != tier) continue;
    const bool reuse = top->free && top->UsableOn(stream);
    const size_t have = reuse ? top->size : 0;
    const size_t more = RoundUp(bytes - std::min(bytes, have), Segment::kPageBytes);
    if (more > static_cast<size_t>(segment.end() - top->end())) continue;
    if (reuse) {
      IndexOf(top).Remove(top);
      top->size += more;
    } else {
      // Not by growing and splitting the old top: its owner reads its size with no lock.
      top = segment.top = top->above = NewBlock({.data = top->end(),
                                                 .size = more,
                                                 .heap = heap_,
                                                 .tier = top->tier,
                                                 .below = top,
                                                 .segment = &segment});
    }
    IndexOf(top).Insert(top);
    return top;
  }
  return nullptr;
}

Block* BlockStore::Adopt(Segments& fresh, size_t bytes, int tier) {
  Segment& segment = fresh.front();
  segment.top = NewBlock(
      {.data = segment.data(),
       .size = segment.paged() ? RoundUp(bytes, Segment::kPageBytes) : segment.backed_bytes(),
       .heap = heap_,
       .tier = static_cast<uint8_t>(tier),
       .segment = &segment});
  segments_.splice(segments_.end(), fresh);
  reserved_bytes_ += segment.backed_bytes();
  idle_[tier].Insert(segment.top);
  return segment.top;
}

void BlockStore::Claim(Block* block, size_t bytes) {
  FreeIndex& index = IndexOf(block);
  index.Remove(block);
  if (block->size > bytes) index.Insert(Split(block, bytes));
}

bool BlockStore::Back(Block* block) {
  Segment& segment = *block->segment;
  const size_t before = segment.backed_bytes();
  const bool whole = segment.Back(*block);
  reserved_bytes_ += segment.backed_bytes() - before;
  return whole;
}

void BlockStore::Put(Block* block) {
  const StreamId stream = block->stream;
  // An idle neighbour joins a stream's block, or a lone stream's memory would never merge.
  const auto take = [&](Block* neighbour) {
    if (neighbour == nullptr || !neighbour->free || !neighbour->UsableOn(stream)) return false;
    IndexOf(neighbour).Remove(neighbour);
    return true;
  };
  if (take(block->above)) AbsorbAbove(block);
  if (take(block->below)) AbsorbAbove(block = block->below);
  block->stream = stream;
  block->freed_at = ++frees_;
  IndexOf(block).Insert(block);
}

void BlockStore::PutBehind(Fence fence, Block* block) {
  ForgetInheritedFences();
  fenced_.emplace_back(std::move(fence), block);
}

void BlockStore::Mark(StreamId stream, Pool& pool) const {
  pool.mark = Event::After(stream);
  pool.marked_at = frees_;
}

void BlockStore::ReclaimIfPassed(Pool& pool) {
  if (pool.marked_at == 0 || !pool.mark.IsDone()) return;
  for (Block* block : pool.Blocks()) {
    if (block->freed_at > pool.marked_at) continue;
    pool[block->tier].Remove(block);
    MakeIdle(block);
  }
  pool.marked_at = 0;
}

void BlockStore::MakeIdle(Block* block) {
  if (block->segment->IsBacked(block->data, block->size)) monitor_.Poison(block->data, block->size);
  block->stream = StreamId::kHost;
  Put(block);
}

// A child of fork() has its own copy of host memory, which its parent's streams do not touch.
void BlockStore::ForgetInheritedFences() {
  if (std::exchange(fork_generation_, ForkGeneration()) == ForkGeneration()) return;
  for (auto& [fence, block] : fenced_) fence = {};
}

void BlockStore::Reclaim(StreamId skipped) {
  ForgetInheritedFences();
  for (auto& [stream, pool] : pools_) {
    if (stream == skipped) continue;
    ReclaimIfPassed(pool);
    if (pool.marked_at != 0 || pool.empty()) continue;
    Mark(stream, pool);
    ReclaimIfPassed(pool);
  }
  latest_stream_ = StreamId::kHost;
  std::erase_if(pools_, [](const auto& entry) { return entry.second.empty(); });

  const auto passed =
      std::ranges::partition(fenced_, [](const auto& entry) { return !entry.first.IsDone(); });
  for (const auto& [fence, block] : passed) MakeIdle(block);
  fenced_.erase(passed.begin(), passed.end());
}

Fence BlockStore::Pending() {
  ForgetInheritedFences();
  Fence pending;
  for (auto& [stream, pool] : pools_) {
    if (pool.empty()) continue;
    Mark(stream, pool);
    pending.Add(pool.mark);
  }
  for (const auto& [fence, block] : fenced_) pending.Add(fence);
  return pending;
}

void BlockStore::Trim(size_t bytes, Segments& dropped) {
  const size_t goal = reserved_bytes_ - std::min(bytes, reserved_bytes_);
  // Pages first, and the largest blocks' first: those are the last that best fit would use.
  std::vector<Block*> blocks = idle_.Blocks(Segment::kPageBytes);
  for (Block* block : blocks | std::views::reverse) {
    if (reserved_bytes_ <= goal) break;
    Segment& segment = *block->segment;
    const size_t before = segment.backed_bytes();
    segment.Unback(*block, reserved_bytes_ - goal);
    reserved_bytes_ -= before - segment.backed_bytes();
  }
  for (auto next = segments_.begin(); next != segments_.end();) {
    const auto segment = next++;
    Block* block = segment->top;
    if (!block->free || block->stream != StreamId::kHost || block->below != nullptr) continue;
    if (reserved_bytes_ <= goal && segment->backed_bytes() > 0) continue;
    idle_[block->tier].Remove(block);
    DeleteBlock(block);
    reserved_bytes_ -= segment->backed_bytes();
    dropped.splice(dropped.end(), segments_, segment);
  }
}

size_t BlockStore::LargestFreeBlock() {
  size_t largest = 0;
  for (const Block* block : idle_.Blocks()) {
    const size_t missing = block->segment->MissingBytes(block->data, block->size);
    largest = std::max(largest, block->size - std::min(block->size, missing));
  }
  return largest;
}

// Returns the part above the first `bytes`.
Block* BlockStore::Split(Block* block, size_t bytes) {
  Block* rest = NewBlock(*block);
  rest->data += bytes;
  rest->size -= bytes;
  rest->below = block;
  (rest->above != nullptr ? rest->above->below : rest->segment->top) = rest;
  block->above = rest;
  block->size = bytes;
  return rest;
}

void BlockStore::AbsorbAbove(Block* block) {
  Block* absorbed = block->above;
  block->size += absorbed->size;
  block->above = absorbed->above;
  (block->above != nullptr ? block->above->below : block->segment->top) = block;
  DeleteBlock(absorbed);
}

Block* BlockStore::NewBlock(const Block& contents) {
  if (spare_records_ == nullptr) return new Block(contents);
  --spare_record_count_;
  return &(*std::exchange(spare_records_, spare_records_->next) = contents);
}

void BlockStore::DeleteBlock(Block* block) {
  constexpr int kMaxSpareRecords = 1 << 16;
  if (spare_record_count_ == kMaxSpareRecords) return delete block;
  ++spare_record_count_;
  block->next = std::exchange(spare_records_, block);
}

}  // namespace loden::internal

#include "loden/memory/allocators/caching_allocator.h"

#include <algorithm>

#include "loden/core/arithmetic.h"
#include "loden/memory/caching/heap.h"
#include "loden/memory/caching/thread_caches.h"
#include "loden/memory/handle_cache.h"
#include "loden/memory/recording.h"

namespace loden {
namespace {

using internal::Block;
using internal::Heap;
using internal::ThreadCache;
using internal::ThreadCaches;

[[gnu::noinline]] void ReleaseToHeap(Allocation& allocation) noexcept {
  auto* block = static_cast<Block*>(allocation.owner());
  Heap& heap = *block->heap;
  ThreadCache& cache = *ThreadCaches::For(heap);
  const std::optional<StreamId> user = allocation.log().SoleUser();
  // Host memory that a stream is using would only lie in the host's way in a thread's cache.
  if (!user || (*user != StreamId::kHost && allocation.place().is_cpu())) {
    return heap.FreeAfter(allocation.log(), block, allocation.size(), cache);
  }
  block->stream = *user;
  if (!cache.Put(block, allocation.size())) heap.Free(block, allocation.size(), cache);
}

// The fast path, for a block that only the stream which it was allocated for has used.
void ReleasePlain(Allocation& allocation) noexcept {
  auto* block = static_cast<Block*>(allocation.owner());
  ThreadCache* cache = ThreadCaches::IfLatest(*block->heap);
  if (cache == nullptr) [[unlikely]]
    return ReleaseToHeap(allocation);
  if (!allocation.log().Covers(block->stream, Access::kWrite)) [[unlikely]]
    return ReleaseToHeap(allocation);
  if (!cache->Put(block, allocation.size())) [[unlikely]]
    ReleaseToHeap(allocation);
}

std::shared_ptr<Allocation> Lend(Block* block, std::byte* data, size_t bytes, MemorySpace space,
                                 StreamId stream, Allocation::Releaser release) {
  block->stream = stream;
  return internal::MakeAllocation(data, bytes, space, stream, release, block);
}

void ReleaseMonitored(Allocation& allocation) noexcept {
  const auto* block = static_cast<Block*>(allocation.owner());
  const internal::ReuseMonitor& monitor = block->heap->monitor();
  monitor.Released(allocation.UnorderedData(), allocation.size());
  if (allocation.log().SoleUser() == StreamId::kHost) monitor.Poison(block->data, block->size);
  ReleaseToHeap(allocation);
}

}  // namespace

CachingAllocator::CachingAllocator(const std::shared_ptr<Allocator>& upstream,
                                   const CachingOptions& options)
    : AllocatorWrapper(upstream),
      heap_(std::make_shared<Heap>(upstream, options)),
      granule_(heap_->granule()),
      max_plain_alignment_(heap_->monitor().active() ? 0 : granule_) {}

CachingAllocator::~CachingAllocator() { heap_->Close(); }

AllocatorStats CachingAllocator::Stats() const { return heap_->Stats(); }

void CachingAllocator::Release() {
  heap_->Release();
  upstream()->Release();
}

[[gnu::flatten]] std::shared_ptr<Allocation> CachingAllocator::DoAllocate(size_t bytes,
                                                                          size_t alignment,
                                                                          const Stream& stream) {
  ThreadCache* cache = ThreadCaches::IfLatest(*heap_);
  if (cache != nullptr && bytes - 1 < ThreadCache::kMaxSmallBytes &&
      alignment <= max_plain_alignment_) [[likely]] {
    if (Block* block = cache->TakeLatest(RoundUp(bytes, granule_), stream.id(), bytes)) [[likely]] {
      return Lend(block, block->data, bytes, space(), stream.id(), &ReleasePlain);
    }
  }
  return AllocateFromHeap(bytes, alignment, stream);
}

[[gnu::noinline]] std::shared_ptr<Allocation> CachingAllocator::AllocateFromHeap(
    size_t bytes, size_t alignment, const Stream& stream) {
  if (const auto* recording = internal::Recording::Of(stream.id()))
    return recording->Allocate(*this, bytes, alignment);
  const internal::ReuseMonitor& monitor = heap_->monitor();
  const size_t padded =
      std::max<size_t>(bytes, 1) + AlignmentSlack(alignment, granule_) + monitor.red_zone();
  const size_t rounded = RoundUp(padded, granule_);
  ThreadCache& cache = *ThreadCaches::For(*heap_);
  Block* block = cache.Take(rounded, stream.id(), bytes);
  if (block == nullptr) block = heap_->Allocate(rounded, bytes, stream.id(), cache);
  if (block == nullptr) {
    ThrowOutOfMemory(bytes, "the largest free block is " + FormatBytes(heap_->LargestFreeBlock()));
  }
  std::byte* data = AlignUp(block->data, alignment);
  monitor.Acquired(data, bytes, stream.is_host());
  return Lend(block, data, bytes, space(), stream.id(),
              monitor.active() ? &ReleaseMonitored : &ReleasePlain);
}

}  // namespace loden

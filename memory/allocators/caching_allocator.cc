#include "loden/memory/allocators/caching_allocator.h"

#include <algorithm>

#include "loden/core/arithmetic.h"
#include "loden/memory/caching/heap.h"
#include "loden/memory/caching/thread_caches.h"
#include "loden/memory/handle_cache.h"

namespace loden {
namespace {

using internal::Block;
using internal::Heap;
using internal::ThreadCache;
using internal::ThreadCaches;

// Blocks are plain if no tool watches them and they need no padding: that is the fast path.
void ReleasePlain(Allocation& allocation) noexcept {
  auto* block = static_cast<Block*>(allocation.owner());
  Heap& heap = *block->heap;
  ThreadCache* cache = ThreadCaches::For(heap);
  const std::optional<StreamId> user = allocation.log().SoleUser();
  // Host memory that a stream is using would only lie in the host's way in a thread's cache.
  if (user && (*user == StreamId::kHost || !allocation.place().is_cpu())) [[likely]] {
    block->stream = *user;
    if (block->size <= ThreadCache::kMaxBlockBytes && cache->Put(block, allocation.size())) return;
    return heap.Free(block, allocation.size(), *cache);
  }
  heap.FreeAfter(allocation.log(), block, allocation.size(), *cache);
}

void ReleaseMonitored(Allocation& allocation) noexcept {
  const auto* block = static_cast<Block*>(allocation.owner());
  const internal::ReuseMonitor& monitor = block->heap->monitor();
  monitor.Released(allocation.UnorderedData(), allocation.size());
  if (allocation.log().SoleUser() == StreamId::kHost) monitor.Poison(block->data, block->size);
  ReleasePlain(allocation);
}

}  // namespace

CachingAllocator::CachingAllocator(const std::shared_ptr<Allocator>& upstream,
                                   const CachingOptions& options)
    : AllocatorWrapper(upstream),
      heap_(std::make_shared<Heap>(upstream, options)),
      granule_(heap_->granule()),
      monitored_(heap_->monitor().active()) {}

CachingAllocator::~CachingAllocator() { heap_->Close(); }

AllocatorStats CachingAllocator::Stats() const { return heap_->Stats(); }

void CachingAllocator::Release() {
  heap_->Release();
  upstream()->Release();
}

std::shared_ptr<Allocation> CachingAllocator::DoAllocate(size_t bytes, size_t alignment,
                                                         const Stream& stream) {
  if (bytes - 1 < ThreadCache::kMaxBlockBytes && alignment <= granule_ && !monitored_) [[likely]] {
    const int size_class = internal::SizeClassAtLeast(RoundUp(bytes, granule_));
    if (Block* block = ThreadCaches::For(*heap_)->Take(size_class, stream.id(), bytes)) [[likely]] {
      return internal::MakeAllocation(block->data, bytes, space(), stream.id(), &ReleasePlain,
                                      block);
    }
  }
  return AllocateFromHeap(bytes, alignment, stream);
}

std::shared_ptr<Allocation> CachingAllocator::AllocateFromHeap(size_t bytes, size_t alignment,
                                                               const Stream& stream) {
  const internal::ReuseMonitor& monitor = heap_->monitor();
  const size_t padded =
      std::max<size_t>(bytes, 1) + AlignmentSlack(alignment, granule_) + monitor.red_zone();
  Block* block =
      heap_->Allocate(RoundUp(padded, granule_), bytes, stream.id(), *ThreadCaches::For(*heap_));
  if (block == nullptr) {
    ThrowOutOfMemory(bytes, "the largest free block is " + FormatBytes(heap_->LargestFreeBlock()));
  }
  std::byte* data = AlignUp(block->data, alignment);
  if (monitored_) monitor.Acquired(data, bytes, stream.is_host());
  return internal::MakeAllocation(data, bytes, space(), stream.id(),
                                  monitored_ ? &ReleaseMonitored : &ReleasePlain, block);
}

}  // namespace loden

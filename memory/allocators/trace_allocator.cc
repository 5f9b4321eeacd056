#include "loden/memory/allocators/trace_allocator.h"

#include <utility>

#include "loden/core/error.h"

namespace loden {

TraceAllocator::TraceAllocator(std::shared_ptr<Allocator> upstream,
                               std::shared_ptr<MemoryTrace> trace)
    : AllocatorWrapper(std::move(upstream)), trace_(std::move(trace)) {
  LODEN_REQUIRE(trace_ != nullptr, kInvalidArgument, "a TraceAllocator needs a trace");
}

std::shared_ptr<Allocation> TraceAllocator::DoAllocate(size_t bytes, size_t alignment,
                                                       const Stream& stream) {
  auto block = upstream()->Allocate(bytes, alignment, stream);
  const uint64_t id = trace_->Allocated(*upstream(), bytes);
  return Rewrap(
      std::move(block), 0, bytes,
      [trace = trace_, source = upstream(), id, bytes](std::shared_ptr<Allocation> inner) {
        inner.reset();
        trace->Freed(*source, id, bytes);
      });
}

}  // namespace loden

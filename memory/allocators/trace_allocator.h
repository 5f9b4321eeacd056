#pragma once

#include <memory>

#include "loden/memory/allocator.h"
#include "loden/memory/memory_trace.h"

namespace loden {

// Writes each allocation and free to a trace, with the bytes allocated and reserved after it.
// --loden_memory_trace=FILE puts one above every default allocator.
class TraceAllocator final : public AllocatorWrapper {
 public:
  TraceAllocator(std::shared_ptr<Allocator> upstream, std::shared_ptr<MemoryTrace> trace);

 private:
  std::shared_ptr<Allocation> DoAllocate(size_t bytes, size_t alignment,
                                         const Stream& stream) override;

  std::shared_ptr<MemoryTrace> trace_;
};

}  // namespace loden

#include "loden/memory/default_allocator.h"

#include <gflags/gflags.h>
#include <glog/logging.h>

#include <cstdlib>

#include "loden/core/error.h"
#include "loden/core/per_place.h"
#include "loden/memory/allocators/caching_allocator.h"
#include "loden/memory/allocators/debug_allocator.h"
#include "loden/memory/allocators/system_allocator.h"
#include "loden/memory/allocators/trace_allocator.h"

DEFINE_bool(loden_cache_memory, true, "Keep freed memory for reuse.");
DEFINE_bool(loden_debug_memory, false, "Put guards around each allocation, and poison its bytes.");
DEFINE_string(loden_memory_trace, "", "A file to trace allocations to, in Chrome's trace format.");

namespace loden {
namespace {

const std::shared_ptr<MemoryTrace>& ProcessTrace() {
  static const auto* trace = [] {
    auto* opened = new auto(std::make_shared<MemoryTrace>(FLAGS_loden_memory_trace));
    std::atexit([] { ProcessTrace()->CloseOrLog(); });
    return opened;
  }();
  return *trace;
}

std::shared_ptr<Allocator> MakeStockAllocator(MemorySpace space) {
  std::shared_ptr<Allocator> allocator = std::make_shared<SystemAllocator>(space);
  if (!space.owner().backend().traits().holds_data) return allocator;
  if (FLAGS_loden_cache_memory) allocator = std::make_shared<CachingAllocator>(allocator);
  if (FLAGS_loden_debug_memory) allocator = std::make_shared<DebugAllocator>(allocator);
  if (!FLAGS_loden_memory_trace.empty()) {
    allocator = std::make_shared<TraceAllocator>(allocator, ProcessTrace());
  }
  return allocator;
}

}  // namespace

const std::shared_ptr<Allocator>& DefaultAllocator(Place place) {
  static constinit PerPlace<std::shared_ptr<Allocator>> allocators;
  return allocators.Get(place, [&] { return MakeStockAllocator(place); });
}

const std::shared_ptr<Allocator>& PinnedAllocator(Place device) {
  if (device.is_cpu()) return DefaultAllocator(device);
  static constinit PerPlace<std::shared_ptr<Allocator>> allocators;
  return allocators.Get(device, [&] { return MakeStockAllocator(MemorySpace::PinnedFor(device)); });
}

}  // namespace loden

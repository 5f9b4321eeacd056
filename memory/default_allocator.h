#pragma once

#include <memory>

#include "loden/memory/allocator.h"

namespace loden {

// What stock Contexts use: a CachingAllocator over the place's SystemAllocator. At its first use,
// --loden_cache_memory, --loden_debug_memory and --loden_memory_trace shape it. Never destroyed.
const std::shared_ptr<Allocator>& DefaultAllocator(Place place = {});

// The same for host memory that is pinned for `device`.
const std::shared_ptr<Allocator>& PinnedAllocator(Place device);

}  // namespace loden

#pragma once

// Host memory from the operating system. Large blocks ask for huge pages.

#include <cstddef>
#include <memory>

#include "loden/core/virtual_memory.h"

namespace loden {

// Aligned to kBackendAlignment. Null when memory has run out.
void* AllocateHostMemory(size_t bytes);
void FreeHostMemory(void* data, size_t bytes) noexcept;

// Null if the process has not that many addresses left.
std::unique_ptr<VirtualRange> ReserveHostAddresses(size_t bytes);

}  // namespace loden

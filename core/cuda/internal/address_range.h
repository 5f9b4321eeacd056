#pragma once

#include <cstddef>
#include <memory>

#include "loden/core/virtual_memory.h"

namespace loden::cuda {

// Its pages can be reached from the device's peers too, but not through a cudaIpcMemHandle_t. Null
// if the device has no virtual memory or not that many addresses.
std::unique_ptr<VirtualRange> ReserveDeviceAddresses(int device, size_t bytes);

}  // namespace loden::cuda

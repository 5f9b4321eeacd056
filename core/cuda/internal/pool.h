#pragma once

#include <memory>

#include "loden/core/driver_pool.h"

namespace loden::cuda {

// A cudaMemPool_t that the device's peers can reach. Null if the device has no pools.
std::unique_ptr<DevicePool> OpenPool(int device);

}  // namespace loden::cuda

#pragma once

#include <memory>

#include "loden/core/driver_pool.h"

namespace loden::sim {

// A driver's pool for a device of `sim`. It reuses a block only for a request of the same size.
std::unique_ptr<DevicePool> OpenPool(Place place);

}  // namespace loden::sim

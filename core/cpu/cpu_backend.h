#pragma once

#include <memory>

#include "loden/core/backend.h"

namespace loden {

// The host itself. Its work runs on the calling thread.
std::unique_ptr<Backend> MakeCpuBackend();

}  // namespace loden

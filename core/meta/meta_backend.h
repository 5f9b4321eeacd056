#pragma once

#include <memory>

#include "loden/core/backend.h"

namespace loden {

// A device with no memory, which skips all its work. A kernel that runs there only checks its
// arguments and shapes its outputs: that is shape inference. Reading values throws kDataDependent.
std::unique_ptr<Backend> MakeMetaBackend();

}  // namespace loden

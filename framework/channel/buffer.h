#pragma once

// What channels send from and receive into. A buffer does not own its memory.

#include <cstddef>

#include "loden/core/place.h"
#include "loden/core/stream.h"

namespace loden {

struct CpuBuffer {
  void* data = nullptr;
  size_t length = 0;  // In bytes.
};

// Memory of any back end's device, `sim` included.
struct CudaBuffer {
  void* data = nullptr;
  size_t length = 0;
  Place device;
  // One of that device's. The transfer comes after all that is queued on it when it is asked for.
  Stream stream;
};

}  // namespace loden

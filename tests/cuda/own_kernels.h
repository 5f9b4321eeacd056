#pragma once

// Kernels as an author would write them by hand, for float32.

#include "loden/framework/dense_tensor.h"

namespace loden::test {

DenseTensor PlusOne(const Context& ctx, const DenseTensor& x, unsigned threads_per_block = 256);

// Ruins the process's use of the device.
void WriteToNull(const Context& ctx);

}  // namespace loden::test

#pragma once

#include "loden/framework/dense_tensor.h"

namespace loden::internal {

// The product of two float32 matrices, by oneDNN, or of two float64 ones, by Eigen. The shapes have
// been checked. The result is cut into tiles by its shape, and each is one single-threaded call on
// the Context's pool, so the bits do not depend on the number of threads.
DenseTensor MatMulOnCpu(const Context& ctx, const DenseTensor& a, const DenseTensor& b);

}  // namespace loden::internal

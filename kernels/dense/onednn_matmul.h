#pragma once

// oneDNN's matrix product, for processors whose matrix unit (AMX) outruns vector code.

#include "loden/core/data_type.h"
#include "loden/framework/context.h"
#include "loden/kernels/dense/strided_matrix.h"

namespace loden::internal {

// Whether the processor has one for bfloat16, and ActiveIsa() allows it.
bool HasMatrixUnit();

// Sets `c`, of float or BFloat16, on this thread. Each matrix has a stride of 1, and no two of its
// elements coincide.
template <typename C>
void MultiplyByOneDnn(const Context& ctx, const ProductSize& size,
                      const StridedMatrix<const BFloat16>& a,
                      const StridedMatrix<const BFloat16>& b, const StridedMatrix<C>& c);

}  // namespace loden::internal

#pragma once

#include "loden/framework/context.h"
#include "loden/kernels/dense/product.h"

namespace loden::internal {

// For outputs that are not empty, and operands with a row or column stride of 1. They are cut into
// tiles by their shape alone, and each tile is one task on the Context's pool, so the bits do not
// depend on the number of threads.
template <typename T>
void MultiplyOnCpu(const Context& ctx, const Products<T>& products);

}  // namespace loden::internal

#pragma once

#include <span>

#include "loden/framework/dense_tensor.h"

namespace loden {

// An uninitialised result for an element-wise operation on `inputs`. It is row-major, unless none
// of the inputs that have all its elements is: then its axes lie in memory in the order that the
// first one's do, as in NumPy, so that nothing has to be transposed.
DenseTensor EmptyLike(const Context& ctx, const Shape& shape, DataType dtype,
                      std::span<const DenseTensor* const> inputs);

// The axes that have several elements, from the largest stride to the smallest.
Dims AxesByStride(const Shape& shape, const Dims& strides);

}  // namespace loden

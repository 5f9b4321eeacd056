#pragma once

#include "loden/framework/dense_tensor.h"

namespace loden {

// Whether the bytes that two tensors span, gaps included, have any in common. Never on "meta",
// where there are no values to protect.
bool MayOverlap(const DenseTensor& a, const DenseTensor& b);

// Whether each index names the same element in both.
bool AreSameElements(const DenseTensor& a, const DenseTensor& b);

// Throws if two outputs surely share an element.
void RequireApart(const DenseTensor& a, const DenseTensor& b);

}  // namespace loden

#pragma once

// Tensors pass through the host a piece at a time, so that no file needs a second copy of one.

#include <cstddef>
#include <cstdint>
#include <span>

#include "loden/core/function_ref.h"
#include "loden/framework/dense_tensor.h"

namespace loden::io {

// Throws if it passes 63 bits.
uint64_t ByteCount(const Shape& shape, DataType dtype);

// Gives the elements of a tensor of any place and layout, in row-major order.
void ReadInPieces(const Context& ctx, const DenseTensor& tensor,
                  FunctionRef<void(std::span<const std::byte>)> take);

// Sets them. The last upload may still be queued.
void WriteInPieces(const Context& ctx, const DenseTensor& tensor,
                   FunctionRef<void(std::span<std::byte>)> fill);

}  // namespace loden::io

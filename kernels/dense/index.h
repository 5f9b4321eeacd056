#pragma once

// Operators that join tensors, and pick from them by indices. Indices are int32 or int64. One that
// is outside [0, extent) is an error: at once on the CPU, and on a device at the next wait for the
// result. Nothing is read or written out of bounds.

#include <cstdint>
#include <vector>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

// End to end along an axis. The tensors agree in dtype, which may be any, and in the other extents.
inline DenseTensor Concat(const Context& ctx, const std::vector<DenseTensor>& tensors,
                          int64_t axis = 0, Out out = {}) {
  return CallOperator<"concat">(ctx, tensors, axis, out);
}

// Along a new axis.
inline DenseTensor Stack(const Context& ctx, const std::vector<DenseTensor>& tensors,
                         int64_t axis = 0, Out out = {}) {
  return CallOperator<"stack">(ctx, tensors, axis, out);
}

// The entries of `x` along an axis at `indices`, whose shape takes that axis's place. For any
// dtype.
inline DenseTensor Gather(const Context& ctx, const DenseTensor& x, const DenseTensor& indices,
                          int64_t axis = 0, Out out = {}) {
  return CallOperator<"gather">(ctx, x, indices, axis, out);
}

// `x`, with `updates` added to its entries at `indices`; they have the shape that Gather gives.
// Repeated indices add up, in a fixed order. For floats, int32 and int64. In place, along axis 0 of
// a contiguous `x`, it touches only those entries.
inline DenseTensor ScatterAdd(const Context& ctx, const DenseTensor& x, const DenseTensor& indices,
                              const DenseTensor& updates, int64_t axis = 0, Out out = {}) {
  return CallOperator<"scatter_add">(ctx, x, indices, updates, axis, out);
}

}  // namespace loden

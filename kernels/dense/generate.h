#pragma once

// Operators that make values out of attributes alone.

#include <cstdint>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

// For any dtype. An integer one must hold `value` exactly.
inline DenseTensor Full(const Context& ctx, const Shape& shape, double value,
                        DataType dtype = DataType::kFloat32, Out out = {}) {
  return CallOperator<"fill">(ctx, shape.dims(), value, dtype, out);
}

inline void Fill(const Context& ctx, const DenseTensor& tensor, double value) {
  Full(ctx, tensor.shape(), value, tensor.dtype(), tensor);
}

// start, start + step and so on, short of `stop`. Floats are worked out in float64. For an integer
// dtype, `start` and `step` must be whole, and every value must fit.
inline DenseTensor Arange(const Context& ctx, double start, double stop, double step = 1,
                          DataType dtype = DataType::kFloat32, Out out = {}) {
  return CallOperator<"arange">(ctx, start, stop, step, dtype, out);
}

// Random floats. A seed names an endless series of values, which are the same bits on every back
// end and instruction set. The result holds those from `offset` on, in row-major order: so add
// numel() to the offset for the next call.

// In [low, high).
inline DenseTensor Uniform(const Context& ctx, const Shape& shape, int64_t seed, int64_t offset = 0,
                           double low = 0, double high = 1, DataType dtype = DataType::kFloat32,
                           Out out = {}) {
  return CallOperator<"uniform">(ctx, shape.dims(), seed, offset, low, high, dtype, out);
}

inline DenseTensor Normal(const Context& ctx, const Shape& shape, int64_t seed, int64_t offset = 0,
                          double mean = 0, double deviation = 1,
                          DataType dtype = DataType::kFloat32, Out out = {}) {
  return CallOperator<"normal">(ctx, shape.dims(), seed, offset, mean, deviation, dtype, out);
}

}  // namespace loden

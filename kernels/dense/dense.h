#pragma once

// Operators on dense tensors. Each takes tensors of one dtype and any layout at the Context's
// place, and returns a new one there. Half types are computed in float32.

#include <optional>

#include "loden/framework/context.h"
#include "loden/framework/dense_tensor.h"

namespace loden {

// "add": a + b, broadcast. For every number type; integers wrap.
DenseTensor Add(const Context& ctx, const DenseTensor& a, const DenseTensor& b);

// "gelu": x times the normal distribution function of x, not the tanh approximation.
DenseTensor Gelu(const Context& ctx, const DenseTensor& x);

// "sum": over `axes`, or all of them. For floats and int64.
DenseTensor Sum(const Context& ctx, const DenseTensor& x,
                const std::optional<Dims>& axes = std::nullopt, bool keep_dims = false);
// Lets Sum(ctx, x, {0}) mean axis 0.
inline DenseTensor Sum(const Context& ctx, const DenseTensor& x,
                       std::initializer_list<int64_t> axes, bool keep_dims = false) {
  return Sum(ctx, x, Dims(axes), keep_dims);
}

// "l2_normalize": x / max(norm, epsilon) along the last axis. The squares are summed in float64, so
// they overflow only for float64 values past 1e154.
inline constexpr double kDefaultNormEpsilon = 1e-12;
DenseTensor L2Normalize(const Context& ctx, const DenseTensor& x,
                        double epsilon = kDefaultNormEpsilon);

// "matmul": [m, k] times [k, n]. A transposed view costs no copy.
DenseTensor MatMul(const Context& ctx, const DenseTensor& a, const DenseTensor& b);

}  // namespace loden

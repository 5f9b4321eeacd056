#pragma once

// Operators that combine or rank the elements along axes. Half types accumulate in float32, and
// long sums keep their digits. With `keep_dims` the reduced axes stay, with extent 1.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <tuple>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

// One axis, a list of them or, as std::nullopt, all.
struct Axes {
  // NOLINTBEGIN(google-explicit-constructor): Sum(ctx, x, 1) and Sum(ctx, x, {0, 2}).
  Axes() = default;
  Axes(std::nullopt_t /*all*/) {}
  Axes(int64_t axis) : list(Dims{axis}) {}
  Axes(std::initializer_list<int64_t> axes) : list(axes) {}
  Axes(const Dims& axes) : list(axes) {}
  Axes(const std::optional<Dims>& axes) : list(axes) {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<Dims> list;
};

// Bools and integers sum to int64, or unsigned ones to uint64, and wrap.
inline DenseTensor Sum(const Context& ctx, const DenseTensor& x, const Axes& axes = {},
                       bool keep_dims = false, Out out = {}) {
  return CallOperator<"sum">(ctx, x, axes.list, keep_dims, out);
}

// For floats. The mean of nothing is NaN.
inline DenseTensor Mean(const Context& ctx, const DenseTensor& x, const Axes& axes = {},
                        bool keep_dims = false, Out out = {}) {
  return CallOperator<"mean">(ctx, x, axes.list, keep_dims, out);
}

// NaN propagates. The maximum or minimum of nothing is an error.
inline DenseTensor Max(const Context& ctx, const DenseTensor& x, const Axes& axes = {},
                       bool keep_dims = false, Out out = {}) {
  return CallOperator<"max">(ctx, x, axes.list, keep_dims, out);
}
inline DenseTensor Min(const Context& ctx, const DenseTensor& x, const Axes& axes = {},
                       bool keep_dims = false, Out out = {}) {
  return CallOperator<"min">(ctx, x, axes.list, keep_dims, out);
}

// The int64 position of the first NaN, or else of the first maximum or minimum.
inline DenseTensor ArgMax(const Context& ctx, const DenseTensor& x, int64_t axis = -1,
                          bool keep_dims = false, Out out = {}) {
  return CallOperator<"argmax">(ctx, x, axis, keep_dims, out);
}
inline DenseTensor ArgMin(const Context& ctx, const DenseTensor& x, int64_t axis = -1,
                          bool keep_dims = false, Out out = {}) {
  return CallOperator<"argmin">(ctx, x, axis, keep_dims, out);
}

// Each element plus all before it, with Sum's dtypes.
inline DenseTensor CumSum(const Context& ctx, const DenseTensor& x, int64_t axis = -1,
                          Out out = {}) {
  return CallOperator<"cumsum">(ctx, x, axis, out);
}

// The `k` largest or smallest elements along an axis, best first, and their int64 positions. NaN
// counts as the largest, and of equal elements the earlier comes first.
inline std::tuple<DenseTensor, DenseTensor> TopK(const Context& ctx, const DenseTensor& x,
                                                 int64_t k, int64_t axis = -1, bool largest = true,
                                                 Out values = {}, Out positions = {}) {
  return CallOperator<"top_k", std::tuple<DenseTensor, DenseTensor>>(ctx, x, k, axis, largest,
                                                                     values, positions);
}

}  // namespace loden

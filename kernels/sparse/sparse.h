#pragma once

// Operators on SelectedRows of floats. Rows that repeat add up in a fixed order, half types in
// float32. A row number that is out of range is an error, at once on the CPU and at the next wait
// on a device, and nothing is written out of bounds.

#include <vector>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

// The sum, with each row once and in ascending order. The result's size depends on the row numbers,
// so the host waits for those that were made on a device.
inline SelectedRows MergeRows(const Context& ctx, const std::vector<SelectedRows>& tensors) {
  return CallOperator<"merge_rows", SelectedRows>(ctx, tensors);
}
inline SelectedRows MergeRows(const Context& ctx, const SelectedRows& x) {
  return MergeRows(ctx, std::vector{x});
}

inline DenseTensor ToDense(const Context& ctx, const SelectedRows& x) {
  return CallOperator<"to_dense">(ctx, x);
}

inline SelectedRows Scale(const Context& ctx, const SelectedRows& x, double scale) {
  return CallOperator<"scale_rows", SelectedRows>(ctx, x, scale);
}

// These change only the selected rows of their dense tensors, which have the sparse one's shape.

// dense += x.
void AddToDense(const Context& ctx, DenseTensor dense, const SelectedRows& x);

// weights -= learning_rate * gradient.
void SparseSgd(const Context& ctx, DenseTensor weights, const SelectedRows& gradient,
               double learning_rate);

// moments += gradient^2, and then weights -= learning_rate * gradient / (sqrt(moments) + epsilon).
// For half types the moments are float32, since small squares would be lost.
inline constexpr double kDefaultAdagradEpsilon = 1e-6;
void SparseAdagrad(const Context& ctx, DenseTensor weights, DenseTensor moments,
                   const SelectedRows& gradient, double learning_rate,
                   double epsilon = kDefaultAdagradEpsilon);

}  // namespace loden

#pragma once

#include <cstdint>
#include <optional>

#include "loden/framework/dense_tensor.h"

namespace loden::internal {

// Sees a reduction over any axes as one over the middle of a contiguous [outer, length, inner].
// It borrows `x`, and copies it only if its layout has no such form.
class ReducePlan {
 public:
  ReducePlan(const Context& ctx, const DenseTensor& x, const std::optional<Dims>& axes,
             bool keep_dims);
  ReducePlan(const ReducePlan&) = delete;
  ReducePlan& operator=(const ReducePlan&) = delete;

  const DenseTensor& input() const { return *input_; }
  int64_t outer() const { return outer_; }
  int64_t length() const { return length_; }
  int64_t inner() const { return inner_; }
  const Shape& result_shape() const { return result_shape_; }

 private:
  const DenseTensor* input_;
  int64_t outer_ = 1;
  int64_t length_ = 1;
  int64_t inner_ = 1;
  Shape result_shape_;
  std::optional<DenseTensor> rearranged_;
};

}  // namespace loden::internal

#include "loden/framework/patterns/reduce_plan.h"

#include <algorithm>
#include <bitset>
#include <cstdlib>

#include "loden/framework/copy.h"

namespace loden::internal {
namespace {

using AxisSet = std::bitset<kMaxRank>;

AxisSet ReducedAxes(const Shape& shape, const std::optional<Dims>& axes) {
  if (!axes) return AxisSet().set();
  AxisSet reduced;
  for (const int64_t axis : *axes) {
    LODEN_REQUIRE(!reduced[shape.Axis(axis)], kInvalidArgument, "axes ", *axes, " name one twice");
    reduced.set(shape.Axis(axis));
  }
  return reduced;
}

}  // namespace

ReducePlan::ReducePlan(const Context& ctx, const DenseTensor& x, const std::optional<Dims>& axes,
                       bool keep_dims)
    : input_(&x) {
  if (!axes && !keep_dims && x.is_contiguous()) {
    length_ = x.numel();
    return;
  }
  if (axes && axes->size() == 1 && x.is_contiguous()) {
    const int axis = x.shape().Axis(axes->back());
    outer_ = x.shape().Product(0, axis);
    length_ = x.shape()[axis];
    inner_ = x.shape().Product(axis + 1, x.rank());
    result_shape_ = keep_dims ? x.shape() : Shape(x.shape().dims().Without(axis));
    if (keep_dims) result_shape_.SetExtent(axis, 1);
    return;
  }
  const AxisSet reduced = ReducedAxes(x.shape(), axes);
  const auto stride = [&](int64_t axis) { return std::abs(x.strides()[static_cast<int>(axis)]); };

  // The reduced axes go side by side, in the order that they have in memory.
  Dims middle;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reduced[axis]) continue;
    length_ *= x.shape()[axis];
    if (x.shape()[axis] == 1) continue;
    const auto* place =
        std::ranges::find_if(middle, [&](int64_t other) { return stride(other) < stride(axis); });
    middle = middle.With(static_cast<int>(place - middle.begin()), axis);
  }
  // The others keep their order, and go inside from the first that lies inside in memory.
  Dims result;
  Dims order;
  int outer_axes = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t extent = x.shape()[axis];
    if (!reduced[axis] || keep_dims) result.push_back(reduced[axis] ? 1 : extent);
    if (reduced[axis] && extent != 1) continue;
    const bool inside = outer_axes < order.size() || middle.empty() ||
                        (extent != 1 && stride(axis) < stride(middle.back()));
    (inside ? inner_ : outer_) *= extent;
    outer_axes += inside ? 0 : 1;
    order.push_back(axis);
  }
  for (const int64_t axis : middle) order = order.With(outer_axes++, axis);
  result_shape_ = result;
  input_ = &rearranged_.emplace(Contiguous(ctx, x.Permute(order)));
}

}  // namespace loden::internal

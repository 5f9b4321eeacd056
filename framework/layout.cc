#include "loden/framework/layout.h"

#include <algorithm>
#include <cstdlib>

namespace loden {

Dims AxesByStride(const Shape& shape, const Dims& strides) {
  Dims order;
  const auto stride = [&](int at) { return std::abs(strides[static_cast<int>(order[at])]); };
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    order.push_back(axis);
    for (int at = order.size() - 1; at > 0 && stride(at - 1) < stride(at); --at)
      std::swap(order[at - 1], order[at]);
  }
  return order;
}

DenseTensor EmptyLike(const Context& ctx, const Shape& shape, DataType dtype,
                      std::span<const DenseTensor* const> inputs) {
  const DenseTensor* model = nullptr;
  for (const DenseTensor* input : inputs) {
    if (input->numel() != shape.numel()) continue;
    if (input->is_contiguous()) return {ctx, shape, dtype};
    if (model == nullptr && input->rank() == shape.rank() &&
        std::ranges::count(input->strides(), 0) == 0)
      model = input;
  }
  if (model == nullptr) return {ctx, shape, dtype};
  const Dims order = AxesByStride(shape, model->strides());
  if (std::ranges::is_sorted(order)) return {ctx, shape, dtype};
  Dims strides = model->strides();
  for (int64_t stride = shape.numel(); const int64_t axis : order)
    strides[static_cast<int>(axis)] = stride /= shape[static_cast<int>(axis)];
  return {DenseTensor(ctx, shape, dtype).storage(), dtype, shape, strides};
}

}  // namespace loden

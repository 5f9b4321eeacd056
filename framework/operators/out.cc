#include "loden/framework/operators/out.h"

#include <algorithm>

#include "loden/framework/copy.h"
#include "loden/framework/overlap.h"

namespace loden {

void Out::Check(const Context& ctx, const Shape& shape, DataType dtype) const {
  LODEN_REQUIRE(given_->dtype() == dtype && given_->shape() == shape, kInvalidArgument,
                "the result is ", dtype, shape, ", but the output tensor is ", given_->dtype(),
                given_->shape());
  given_->RequirePlace(ctx.place());
  given_->RequireWritable();
}

DenseTensor Out::Pack(const Context& ctx, const Shape& shape, DataType dtype,
                      std::initializer_list<const DenseTensor*> inputs) const {
  Check(ctx, shape, dtype);
  const auto overlaps = [&](const DenseTensor* input) {
    return input != nullptr && MayOverlap(*given_, *input);
  };
  if (given_->is_contiguous() && std::ranges::none_of(inputs, overlaps)) return *given_;
  return {ctx, shape, dtype};
}

DenseTensor Out::CopyIn(const Context& ctx, const DenseTensor& result) const {
  Check(ctx, result.shape(), result.dtype());
  if (!AreSameElements(*given_, result)) Copy(ctx, *given_, result);
  return *given_;
}

}  // namespace loden

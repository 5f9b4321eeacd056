#include <algorithm>
#include <array>
#include <vector>

#include "loden/framework/creation.h"
#include "loden/framework/layout.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/overlap.h"

namespace loden {
namespace {

using Tensors = std::vector<DenseTensor>;

DenseTensor Join(const Context& ctx, const Tensors& tensors, int64_t axis, Out out) {
  LODEN_REQUIRE(!tensors.empty(), kInvalidArgument, "there are no tensors to join");
  const int along = tensors[0].shape().Axis(axis);
  Dims extents = tensors[0].shape().dims();
  int64_t total = 0;
  for (const DenseTensor& tensor : tensors) {
    tensor.RequireDataType(tensors[0].dtype());
    tensor.RequirePlace(ctx.place());
    if (tensor.rank() == extents.size()) extents[along] = tensor.shape()[along];
    LODEN_REQUIRE(
        tensor.shape().dims() == extents && !__builtin_add_overflow(total, extents[along], &total),
        kInvalidArgument, "cannot join shapes ", tensors[0].shape(), " and ", tensor.shape(),
        " along axis ", axis);
  }
  extents[along] = total;
  DenseTensor joined = out.Get(ctx, extents, tensors[0].dtype());
  if (out.given() != nullptr && std::ranges::any_of(tensors, [&](const DenseTensor& tensor) {
        return MayOverlap(joined, tensor);
      })) {
    return out.Deliver(ctx, Join(ctx, tensors, axis, {}));
  }
  for (int64_t begin = 0; const DenseTensor& tensor : tensors) {
    Copy(ctx, joined.Slice(along, begin, begin + tensor.shape()[along]), tensor);
    begin += tensor.shape()[along];
  }
  return joined;
}

DenseTensor StackKernel(const Context& ctx, const Tensors& tensors, int64_t axis, Out out) {
  Tensors layers;
  layers.reserve(tensors.size());
  for (const DenseTensor& tensor : tensors) {
    LODEN_REQUIRE(tensor.shape() == tensors[0].shape(), kInvalidArgument, "cannot stack shapes ",
                  tensors[0].shape(), " and ", tensor.shape());
    layers.push_back(tensor.Unsqueeze(axis));
  }
  return Join(ctx, layers, axis, out);
}

DenseTensor CastKernel(const Context& ctx, const DenseTensor& x, DataType dtype, Out out) {
  x.RequirePlace(ctx.place());
  DenseTensor cast = out.given() == nullptr ? EmptyLike(ctx, x.shape(), dtype, std::array{&x})
                                            : out.Get(ctx, x.shape(), dtype);
  Copy(ctx, cast, x);
  return cast;
}

LODEN_REGISTER_UNTYPED_KERNEL("concat", Join, AllTypes, "tensors", Parameter("axis", 0), "out");
LODEN_REGISTER_UNTYPED_KERNEL("stack", StackKernel, AllTypes, "tensors", Parameter("axis", 0),
                              "out");
LODEN_REGISTER_UNTYPED_KERNEL("cast", CastKernel, AllTypes, ElementWise("x"), "dtype", "out");

}  // namespace
}  // namespace loden

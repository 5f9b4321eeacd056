#include "loden/framework/operators/registration.h"
#include "loden/framework/overlap.h"
#include "loden/framework/patterns/gather_rows.h"
#include "loden/framework/patterns/scatter.h"

namespace loden {
namespace {

// `shape`, with `extents` in place of an axis.
Shape Replacing(const Shape& shape, int axis, const Shape& extents) {
  Dims replaced = shape.dims().Without(axis);
  for (const int64_t extent : extents) replaced = replaced.With(axis++, extent);
  return replaced;
}

// Each block of the axes before the indexed one is a segment.
template <typename Word>
struct PickInBlock {
  LODEN_HOST_DEVICE void operator()(SegmentRow at, int64_t column) const {
    const int64_t index = indices[at.position];
    const bool valid = static_cast<uint64_t>(index) < static_cast<uint64_t>(length);
    out[at.row * width + column] = valid ? x[(at.segment * length + index) * width + column] : 0;
  }

  const Word* x;
  const int64_t* indices;
  Word* out;
  int64_t length;
  int64_t width;
};

void GatherInBlocks(const Context& ctx, const DenseTensor& x, const Indices& indices, int axis,
                    const DenseTensor& out) {
  const Segments blocks{nullptr, x.shape().Product(0, axis), indices.count()};
  const int64_t width = x.shape().Product(axis + 1, x.rank());
  Launch launch(ctx);
  VisitWord(SizeOf(x.dtype()), [&](auto word) {
    using Word = decltype(word);
    ForEachInSegments(
        launch, blocks, blocks.count * indices.count(), width,
        PickInBlock<Word>{static_cast<const Word*>(launch.ReadBytes(x)),
                          launch.Read<int64_t>(indices.tensor()),
                          static_cast<Word*>(launch.WriteBytes(out)), indices.limit(), width});
  });
}

template <typename T>
DenseTensor GatherKernel(const Context& ctx, const DenseTensor& x, const DenseTensor& indices,
                         int64_t axis, Out out) {
  const int along = x.shape().Axis(axis);
  DenseTensor picked =
      out.GetPacked(ctx, Replacing(x.shape(), along, indices.shape()), x.dtype(), {&x, &indices});
  if (along == 0) {
    const Rows rows(ctx, x, indices, std::nullopt);
    Launch launch(ctx);
    GatherRowsInto<T>(launch, picked, rows, rows.count(), EachRow());
  } else {
    GatherInBlocks(ctx, Contiguous(ctx, x), Indices(ctx, indices, x.shape()[along]), along, picked);
  }
  return out.Deliver(ctx, std::move(picked));
}

template <typename T>
DenseTensor ScatterAddKernel(const Context& ctx, const DenseTensor& x, const DenseTensor& indices,
                             const DenseTensor& updates, int64_t axis, Out out) {
  const int along = x.shape().Axis(axis);
  const Shape expected = Replacing(x.shape(), along, indices.shape());
  LODEN_REQUIRE(updates.shape() == expected, kInvalidArgument, "the updates have shape ",
                updates.shape(), ", but indices of shape ", indices.shape(), " into axis ", axis,
                " of shape ", x.shape(), " need ", expected);
  updates.RequireDataType(x.dtype());
  updates.RequirePlace(ctx.place());
  x.RequirePlace(ctx.place());
  const Indices checked(ctx, indices, x.shape()[along]);
  DenseTensor sums = out.Get(ctx, x.shape(), x.dtype());
  if (out.given() == nullptr || !AreSameElements(sums, x)) {
    if (out.given() != nullptr && (MayOverlap(sums, updates) || MayOverlap(sums, indices)))
      return out.Deliver(ctx, ScatterAddKernel<T>(ctx, x, indices, updates, axis, {}));
    Copy(ctx, sums, x);
  }
  const DenseTensor rows =
      indices.rank() == 1
          ? updates
          : Contiguous(ctx, updates).Reshape(Replacing(x.shape(), along, {indices.numel()}).dims());
  ScatterAddRows<T>(ctx, checked, rows.Transpose(0, along), sums.Transpose(0, along));
  return sums;
}

using AddedTypes = JoinTypes<FloatTypes, TypeList<int32_t, int64_t>>;
LODEN_REGISTER_KERNEL("gather", GatherKernel, AllTypes, "x", "indices", Parameter("axis", 0),
                      "out");
LODEN_REGISTER_KERNEL("scatter_add", ScatterAddKernel, AddedTypes, "x", "indices", "updates",
                      Parameter("axis", 0), "out");

}  // namespace
}  // namespace loden

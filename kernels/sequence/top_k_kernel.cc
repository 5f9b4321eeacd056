#include <tuple>

#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/for_each.h"
#include "loden/framework/patterns/sort.h"
#include "loden/kernels/dense/index.h"
#include "loden/kernels/sequence/shapes.h"

namespace loden {
namespace {

// Turns a position in a sequence into an index among all the elements, or -1 if it is outside.
struct Locate {
  LODEN_HOST_DEVICE void operator()(SegmentRow at, int64_t column) const {
    const int64_t position = positions[at.row * width + column];
    const int64_t first = offsets[at.segment];
    const bool inside =
        static_cast<uint64_t>(position) < static_cast<uint64_t>(offsets[at.segment + 1] - first);
    indices[at.row * width + column] = inside ? (first + position) * width + column : -1;
  }

  const int64_t* positions;
  const int64_t* offsets;
  int64_t* indices;
  int64_t width;
};

DenseTensor IndicesOf(const Context& ctx, const LoDTensor& positions, const LoD& lod) {
  const DenseTensor packed = Contiguous(ctx, positions.values());
  DenseTensor indices = Empty(ctx, packed.shape(), DataType::kInt64);
  Launch launch(ctx);
  ForEachInSegments(launch, launch.Read(positions.lod()), packed.shape()[0], WidthOf(packed),
                    Locate{launch.Read<int64_t>(packed), launch.Read(lod.offsets()),
                           launch.Write<int64_t>(indices), WidthOf(packed)});
  return indices;
}

template <typename T>
std::tuple<LoDTensor, LoDTensor> TopKKernel(const Context& ctx, const LoDTensor& x, int64_t k,
                                            bool largest) {
  const DenseTensor rows = Contiguous(ctx, x.values());
  const LoDTensor positions = SortSequences<T>(
      ctx, Itself(), largest ? Order::kDescending : Order::kAscending, {rows, x.lod()}, k);
  return {{Gather(ctx, rows.Reshape({rows.numel()}), IndicesOf(ctx, positions, x.lod())),
           positions.lod()},
          positions};
}

template <typename T>
LoDTensor TopKGradKernel(const Context& ctx, const LoDTensor& dy, const LoDTensor& positions,
                         const LoD& lod) {
  RequireAlike("positions", positions, dy);
  LODEN_REQUIRE(
      lod.depth() > 0 && dy.lod().depth() > 0 && lod.sequence_count() == dy.lod().sequence_count(),
      kInvalidArgument, "the LoDs ", dy.lod(), " and ", lod, " are not of the same sequences");
  const Shape shape = WithRows(dy.values().shape(), lod.row_count());
  const DenseTensor dx = Zeros(ctx, {shape.numel()}, dy.dtype());
  return {
      ScatterAdd(ctx, dx, IndicesOf(ctx, positions, lod), dy.values(), 0, dx).Reshape(shape.dims()),
      lod};
}

LODEN_REGISTER_KERNEL("sequence_top_k", TopKKernel, NumberTypes, "x", "k",
                      Parameter("largest", true));
LODEN_REGISTER_KERNEL("sequence_top_k_grad", TopKGradKernel, FloatTypes, "dy", "positions", "lod");

}  // namespace
}  // namespace loden

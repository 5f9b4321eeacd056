#include <tuple>

#include "loden/framework/copy.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/map.h"
#include "loden/framework/patterns/map_rows.h"
#include "loden/framework/patterns/stretches.h"
#include "loden/kernels/sequence/embedding.h"
#include "loden/kernels/sequence/rearrange.h"
#include "loden/kernels/sequence/shapes.h"

namespace loden {
namespace {

struct Dot {
  LODEN_HOST_DEVICE void operator()(auto row, auto a, auto b, auto product) const {
    product = row.Sum([=](int64_t j) { return a[j] * b[j]; });
  }
};

template <typename T>
std::tuple<SelectedRows, DenseTensor> WeightedGradKernel(
    const Context& ctx, const DenseTensor& any_dy, const DenseTensor& table, const LoDTensor& ids,
    const DenseTensor& weights, std::optional<int64_t> padding_id) {
  const LoD& lod = ids.lod();
  const Shape shape = ShapeOfWeightedLookUp(table, ids, weights);
  RequireShape("dy", any_dy, WithRows(shape, lod.sequence_count()));
  const int64_t width = WidthOf(table);
  const DenseTensor dy = Contiguous(ctx, any_dy).Reshape({lod.sequence_count(), width});

  const DenseTensor dweights = InStretches(
      ctx, lod, width, RowFor::kEachRow, weights.shape(), dy.dtype(),
      [&](const Stretch& part, Out out) {
        const DenseTensor rows = Embedding(ctx, table, part.Rows(ids.values()), padding_id);
        const DenseTensor slopes = part.Sequences(dy);
        if (width == 1) {
          return MapSequencesInto<T>(ctx, Times(), {out}, part.lod(), {rows.numel()},
                                     rows.Reshape({rows.numel()}),
                                     PerSequence<>{slopes.Squeeze(1)});
        }
        const DenseTensor spread = SequenceExpandAs(ctx, slopes, part.lod()).values();
        return MapRows<T>(ctx, Dot(), spread, rows.Reshape(spread.shape().dims()),
                          OutPerRow<>{out});
      });
  const DenseTensor drows = MapSequences<T>(ctx, Times(), lod, {shape[0], width}, PerSequence<>{dy},
                                            weights.Unsqueeze(1));
  return {
      EmbeddingGrad(ctx, drows.Reshape(shape.dims()), ids.values(), table.shape()[0], padding_id),
      dweights};
}

LODEN_REGISTER_KERNEL("weighted_pooled_embedding_grad", WeightedGradKernel, FloatTypes, "dy",
                      "table", "ids", "weights", "padding_id");

}  // namespace
}  // namespace loden

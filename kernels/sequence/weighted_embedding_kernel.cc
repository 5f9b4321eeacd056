#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/reduce.h"
#include "loden/kernels/sequence/shapes.h"

namespace loden {
namespace {

template <typename T, typename A = ComputeType<T>>
struct WeightedSum : SumOf<A> {
  LODEN_HOST_DEVICE WeightedSum ForRow(int64_t row) const {
    return {{}, weights, Load<A>(weights, row)};
  }
  LODEN_HOST_DEVICE A Lift(A element) const { return element * weight; }

  const T* weights;
  A weight;
};

template <typename T>
LoDTensor WeightedKernel(const Context& ctx, const DenseTensor& table, const LoDTensor& ids,
                         const DenseTensor& weights, std::optional<int64_t> padding_id) {
  const Shape looked_up = ShapeOfWeightedLookUp(table, ids, weights);
  const Shape shape = WithRows(looked_up, ids.lod().sequence_count());
  const Rows rows(ctx, table, ids.values(), padding_id);
  const DenseTensor packed = Contiguous(ctx, weights);
  Launch launch(ctx);
  const WeightedSum<T> reducer{{}, launch.Read<T>(packed), 0};
  return {ReduceSegments<T>(launch, reducer, rows.Read<T>(launch), launch.Read(ids.lod()), shape),
          ids.lod().WithoutLastLevel()};
}

LODEN_REGISTER_KERNEL("weighted_pooled_embedding", WeightedKernel, FloatTypes, "table", "ids",
                      "weights", "padding_id");

}  // namespace
}  // namespace loden

#include "loden/kernels/sequence/sequence.h"

#include "loden/framework/operators/typed_operator.h"

namespace loden {

using Tensor = const DenseTensor&;
using Ragged = const LoDTensor&;
using OptionalId = std::optional<int64_t>;

LoDTensor SequencePool(const Context& ctx, Ragged x, Pool mode, double pad_value) {
  static constinit TypedOperator<LoDTensor(Ragged, Pool, double)> op("sequence_pool");
  return op(ctx, x, mode, pad_value);
}

DenseTensor Embedding(const Context& ctx, Tensor table, Tensor ids, OptionalId padding_id) {
  static constinit TypedOperator<DenseTensor(Tensor, Tensor, OptionalId)> op("embedding");
  return op(ctx, table, ids, padding_id);
}

LoDTensor Embedding(const Context& ctx, Tensor table, Ragged ids, OptionalId padding_id) {
  return {Embedding(ctx, table, ids.values(), padding_id), ids.lod()};
}

LoDTensor PooledEmbedding(const Context& ctx, Tensor table, Ragged ids, Pool mode, double pad_value,
                          OptionalId padding_id) {
  static constinit TypedOperator<LoDTensor(Tensor, Ragged, Pool, double, OptionalId)> op(
      "pooled_embedding");
  return op(ctx, table, ids, mode, pad_value, padding_id);
}

}  // namespace loden

#pragma once

// Look-ups in a table, of floats but for Embedding. An id, of int32 or int64, that is out of range
// is an error: at once on the CPU, and at the next wait on a device. `padding_id` reads as zeros.
//
// A table's gradient has a row for each id that is not `padding_id`, in order and not merged. With
// a `padding_id` its size depends on the ids, so the host waits for them.

#include <cstdint>
#include <optional>
#include <tuple>

#include "loden/framework/operators/typed_operator.h"
#include "loden/kernels/sequence/pool.h"

namespace loden {

// The table's row for each id. The result has the ids' shape and then a row's.
inline DenseTensor Embedding(const Context& ctx, const DenseTensor& table, const DenseTensor& ids,
                             std::optional<int64_t> padding_id = {}) {
  return CallOperator<"embedding">(ctx, table, ids, padding_id);
}
inline LoDTensor Embedding(const Context& ctx, const DenseTensor& table, const LoDTensor& ids,
                           std::optional<int64_t> padding_id = {}) {
  return {Embedding(ctx, table, ids.values(), padding_id), ids.lod()};
}

// For a table of `height` rows. Where it can, it shares the elements of `dy`.
inline SelectedRows EmbeddingGrad(const Context& ctx, const DenseTensor& dy, const DenseTensor& ids,
                                  int64_t height, std::optional<int64_t> padding_id = {}) {
  return CallOperator<"embedding_grad", SelectedRows>(ctx, dy, ids, height, padding_id);
}

// SequencePool of Embedding, without the rows in between. One id a row.
inline LoDTensor PooledEmbedding(const Context& ctx, const DenseTensor& table, const LoDTensor& ids,
                                 Pool mode, double pad_value = 0,
                                 std::optional<int64_t> padding_id = {}) {
  return CallOperator<"pooled_embedding", LoDTensor>(ctx, table, ids, mode, pad_value, padding_id);
}

inline SelectedRows PooledEmbeddingGrad(const Context& ctx, const DenseTensor& dy,
                                        const DenseTensor& table, const LoDTensor& ids, Pool mode,
                                        std::optional<int64_t> padding_id = {}) {
  return CallOperator<"pooled_embedding_grad", SelectedRows>(ctx, dy, table, ids, mode, padding_id);
}

// For each sequence, the sum of its ids' rows, each times its weight. `weights` has the table's
// dtype and the ids' shape.
inline LoDTensor WeightedPooledEmbedding(const Context& ctx, const DenseTensor& table,
                                         const LoDTensor& ids, const DenseTensor& weights,
                                         std::optional<int64_t> padding_id = {}) {
  return CallOperator<"weighted_pooled_embedding", LoDTensor>(ctx, table, ids, weights, padding_id);
}

// The gradients of the table and of the weights.
inline std::tuple<SelectedRows, DenseTensor> WeightedPooledEmbeddingGrad(
    const Context& ctx, const DenseTensor& dy, const DenseTensor& table, const LoDTensor& ids,
    const DenseTensor& weights, std::optional<int64_t> padding_id = {}) {
  return CallOperator<"weighted_pooled_embedding_grad", std::tuple<SelectedRows, DenseTensor>>(
      ctx, dy, table, ids, weights, padding_id);
}

}  // namespace loden

#pragma once

// Operators on ragged tensors of floats. They act on the LoD's last level and keep those above it.
// Rows may have any shape and layout; sequences and batches may be empty.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "loden/framework/context.h"
#include "loden/framework/lod_tensor.h"

namespace loden {

enum class Pool : uint8_t {
  kSum,
  kMean,
  kSqrt,  // The sum over the square root of the length.
  kMax,   // NaN propagates, here and in kMin.
  kMin,
  kFirst,
  kLast,
};

constexpr std::array<std::string_view, 7> EnumNames(Pool /*any*/) {
  return {"sum", "mean", "sqrt", "max", "min", "first", "last"};
}

// "sequence_pool": one row for each sequence, and one level less. An empty sequence gives
// `pad_value` in every mode.
LoDTensor SequencePool(const Context& ctx, const LoDTensor& x, Pool mode, double pad_value = 0);

// "embedding": the table's row for each id, or zeros for `padding_id`. Ids are int32 or int64, and
// the result has their shape and then a row's. One that is out of range is an error: at once on the
// CPU, and on a device at the next wait for the result.
DenseTensor Embedding(const Context& ctx, const DenseTensor& table, const DenseTensor& ids,
                      std::optional<int64_t> padding_id = std::nullopt);
LoDTensor Embedding(const Context& ctx, const DenseTensor& table, const LoDTensor& ids,
                    std::optional<int64_t> padding_id = std::nullopt);

// "pooled_embedding": SequencePool of Embedding, without the rows in between. One id a row.
LoDTensor PooledEmbedding(const Context& ctx, const DenseTensor& table, const LoDTensor& ids,
                          Pool mode, double pad_value = 0,
                          std::optional<int64_t> padding_id = std::nullopt);

}  // namespace loden

#pragma once

// What the sort and scatter patterns stand on: ordering plain unsigned integers.

#include <cstdint>
#include <optional>
#include <span>

#include "loden/framework/lod_tensor.h"

namespace loden {

// The int64 positions of the `count` smallest keys along the last axis, in order, with ties by
// position. Keys are uint32 or uint64. On a device, those above a `limit` count as that, which
// spares it the sorting of their high bits.
DenseTensor RankKeys(const Context& ctx, const DenseTensor& keys, int64_t count,
                     std::optional<int64_t> limit = std::nullopt);

// The same within each sequence, for keys of shape [columns, rows]. The result has a row for each
// position that is found, and a column for each row of keys.
LoDTensor RankKeys(const Context& ctx, const DenseTensor& keys, const LoD& lod, int64_t count);

// Equal indices side by side. All three are int64, on the CPU.
struct IndexGroups {
  DenseTensor distinct;  // Ascending.
  DenseTensor offsets;   // Where each one's group begins in `order`, and where the last ends.
  DenseTensor order;     // The positions of the indices, ascending within each group.
};

// With a Context for the CPU. Throws unless all are in [0, limit).
IndexGroups GroupIndices(const Context& ctx, std::span<const int64_t> indices, int64_t limit);

}  // namespace loden

#pragma once

// Takes batches of sequences apart and puts them together. Tensors come back as views, and a level
// that is taken whole stays shared. A negative level counts from the end. Merging or picking a
// tensor's rows is a copy, and so an operator: see MergeBatches and SequencePick.

#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include "loden/framework/lod_levels.h"

namespace loden {

// The sequences [begin, end) of a level, with all that they hold. The levels above are dropped.
LoD SliceSequences(const LoD& lod, int64_t level, int64_t begin, int64_t end);
LoDTensor SliceSequences(const LoDTensor& x, int64_t level, int64_t begin, int64_t end);
// The first of their rows, and the one after the last.
std::pair<int64_t, int64_t> RowRange(const LoD& lod, int64_t level, int64_t begin, int64_t end);

// What one sequence holds: its rows, and the levels below its own.
LoDTensor SequenceAt(const LoDTensor& x, int64_t index, int64_t level = 0);

// SequenceAt for each sequence of a level, as a random-access range that keeps `x` alive.
//
//   for (const LoDTensor& document : Sequences(batch)) {
//     for (const LoDTensor& sentence : Sequences(document)) Use(sentence.values());
//   }
inline auto Sequences(const LoDTensor& x, int64_t level = 0) {
  return std::views::iota(int64_t{0}, x.lod().sequence_count(LevelIndex(x.lod(), level))) |
         std::views::transform([x, level](int64_t index) { return SequenceAt(x, index, level); });
}

enum class Balance : uint8_t {
  kSequences,  // The first pieces have one more if they cannot all be equal.
  kRows,       // The piece with the most rows has as few as it can.
};

// Always `count` consecutive pieces, cut between sequences of the top level. Some may be empty.
std::vector<LoD> SplitBatch(const LoD& lod, int64_t count, Balance balance = Balance::kSequences);
std::vector<LoDTensor> SplitBatch(const LoDTensor& x, int64_t count,
                                  Balance balance = Balance::kSequences);

// One batch after another, all of one depth. It undoes SplitBatch.
LoD MergeLoDs(const std::vector<LoD>& batches);
inline LoD AppendLoD(const LoD& batch, const LoD& more) { return MergeLoDs({batch, more}); }

// The sequences of a level that `indices` name, in that order. The levels above are dropped.
LoD PickSequences(const LoD& lod, const std::vector<int64_t>& indices, int64_t level = 0);

}  // namespace loden

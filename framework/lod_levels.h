#pragma once

// Other forms of a LoD's levels, and LoDs with a level more or less. A result shares each level
// that it does not change, so that no device needs it again. A negative level counts from the end.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "loden/framework/lod_tensor.h"

namespace loden {

// The level's number from the top. Throws if the LoD has no such level.
int LevelIndex(const LoD& lod, int64_t level);

// One level, from each row's sequence number. The numbers never decrease, and one that is left out
// is an empty sequence. By default the last row's sequence is the last one.
LoD LoDFromSegmentIds(const std::vector<int64_t>& ids, std::optional<int64_t> sequence_count = {});
// For each entry that the level groups, its sequence's number.
std::vector<int64_t> SegmentIds(const LoD& lod, int64_t level = -1);

// The row at which each sequence starts, and then the row count: for one level, or for each.
LoD::Level AbsoluteOffsets(const LoD& lod, int64_t level);
std::vector<LoD::Level> AbsoluteOffsets(const LoD& lod);

// With `offsets` as level number `position`, from 0 to the depth. They group the sequences of the
// level that was there, or else the rows, and no group may cross a boundary of the level above. An
// empty group on such a boundary goes to the sequence that starts there.
LoD WithLevel(const LoD& lod, int64_t position, const LoD::Level& offsets);
// The level above takes over what this one grouped, so the rows stay as they are.
LoD WithoutLevel(const LoD& lod, int64_t level);

inline LoDTensor WithLevel(const LoDTensor& x, int64_t position, const LoD::Level& offsets) {
  return {x.values(), WithLevel(x.lod(), position, offsets)};
}
inline LoDTensor WithoutLevel(const LoDTensor& x, int64_t level) {
  return {x.values(), WithoutLevel(x.lod(), level)};
}

// The levels, which it shares.
std::vector<LoD::Level> LevelsOf(const LoD& lod);

// `inner[i]` for each i of `outer`: the offsets that skip over `inner`'s level.
LoD::Level ComposeOffsets(const LoD::Level& outer, const LoD::Level& inner);

// The offsets of `count` sequences, whose lengths `length(i)` gives in order and none negative.
template <typename Length>
LoD::Level SumLengths(int64_t count, const Length& length) {
  LoD::Level offsets;
  const WriteSpan<int64_t> sums = offsets.HostOverwrite(count + 1);
  int64_t total = sums[0] = 0;
  for (int64_t i = 0; i < count; ++i) {
    LODEN_REQUIRE(!__builtin_add_overflow(total, length(i), &total), kOutOfRange, "sequence ", i,
                  " overflows the 64-bit offsets");
    sums[i + 1] = total;
  }
  return offsets;
}

}  // namespace loden

#include "loden/framework/lod_levels.h"

#include <algorithm>
#include <numeric>

namespace loden {
namespace {

// Undoes ComposeOffsets: `above`, counted in the sequences of `inner`, the new level `position`.
LoD::Level Regroup(const LoD::Level& above, const LoD::Level& inner, int64_t position) {
  LODEN_REQUIRE(inner.back() == above.back(), kInvalidArgument, "LoD level ", position,
                ", position ", inner.size() - 1, ": it ends at ", inner.back(), ", not at ",
                above.back());
  std::vector<int64_t> regrouped;
  regrouped.reserve(above.size());
  int64_t group = 0;
  for (const int64_t boundary : above) {
    while (inner[group] < boundary) ++group;
    LODEN_REQUIRE(inner[group] == boundary, kInvalidArgument, "LoD level ", position, ", position ",
                  group, ": the sequence that ends at ", inner[group], " crosses the boundary at ",
                  boundary, " of the level above");
    regrouped.push_back(group);
  }
  if (regrouped.size() > 1) regrouped.back() = std::ssize(inner) - 1;
  return regrouped;
}

}  // namespace

int LevelIndex(const LoD& lod, int64_t level) {
  LODEN_REQUIRE(-lod.depth() <= level && level < lod.depth(), kOutOfRange, "a LoD of depth ",
                lod.depth(), " has no level ", level);
  return static_cast<int>(level < 0 ? level + lod.depth() : level);
}

LoD LoDFromSegmentIds(const std::vector<int64_t>& ids, std::optional<int64_t> sequence_count) {
  int64_t highest = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    LODEN_REQUIRE(ids[i] >= highest, kInvalidArgument, "segment id ", ids[i], " at position ", i,
                  " is less than ", highest, ": ids are not negative and never decrease");
    highest = ids[i];
  }
  constexpr auto kMost = static_cast<int64_t>(LoD::Level::max_size());
  const int64_t count = sequence_count.value_or(ids.empty() ? 0 : std::min(highest, kMost) + 1);
  LODEN_REQUIRE(0 <= count && count < kMost, kOutOfRange, "a LoD cannot have ", count,
                " sequences");
  LODEN_REQUIRE(ids.empty() || highest < count, kOutOfRange, "segment id ", highest,
                " is out of range for ", count, " sequences");
  LoD::Level offsets(count + 1);
  {
    const WriteSpan<int64_t> sums = offsets.HostWrite();
    for (const int64_t id : ids) ++sums[id + 1];
    std::partial_sum(sums.begin(), sums.end(), sums.begin());
  }
  return LoD().WithLastLevel(offsets);
}

std::vector<int64_t> SegmentIds(const LoD& lod, int64_t level) {
  const std::span<const int64_t> offsets = lod.offsets(LevelIndex(lod, level)).HostRead();
  std::vector<int64_t> ids;
  ids.reserve(offsets.back());
  for (int64_t i = 0; i + 1 < std::ssize(offsets); ++i) ids.resize(offsets[i + 1], i);
  return ids;
}

LoD::Level AbsoluteOffsets(const LoD& lod, int64_t level) {
  int index = LevelIndex(lod, level);
  LoD::Level rows = lod.offsets(index);
  while (++index < lod.depth()) rows = ComposeOffsets(rows, lod.offsets(index));
  return rows;
}

std::vector<LoD::Level> AbsoluteOffsets(const LoD& lod) {
  std::vector<LoD::Level> levels = LevelsOf(lod);
  for (int level = lod.depth() - 2; level >= 0; --level)
    levels[level] = ComposeOffsets(levels[level], levels[level + 1]);
  return levels;
}

LoD WithLevel(const LoD& lod, int64_t position, const LoD::Level& offsets) {
  LODEN_REQUIRE(0 <= position && position <= lod.depth(), kOutOfRange, "a LoD of depth ",
                lod.depth(), " cannot take a level at position ", position);
  std::vector<LoD::Level> levels = LevelsOf(lod);
  levels.insert(levels.begin() + position, offsets);
  if (position > 0) {
    // Regroup needs sound offsets. Stand-ins for the levels above give an error the right level.
    std::vector<LoD::Level> checked(position, {0, 1});
    checked.back() = {0, std::max<int64_t>(std::ssize(offsets) - 1, 0)};
    checked.push_back(offsets);
    LoD::FromOffsets(checked);
    levels[position - 1] = Regroup(levels[position - 1], offsets, position);
  }
  return LoD::FromOffsets(levels);
}

LoD WithoutLevel(const LoD& lod, int64_t level) {
  const int index = LevelIndex(lod, level);
  std::vector<LoD::Level> levels = LevelsOf(lod);
  if (index > 0) levels[index - 1] = ComposeOffsets(levels[index - 1], levels[index]);
  levels.erase(levels.begin() + index);
  return LoD::FromOffsets(levels);
}

std::vector<LoD::Level> LevelsOf(const LoD& lod) {
  std::vector<LoD::Level> levels;
  levels.reserve(lod.depth());
  for (int level = 0; level < lod.depth(); ++level) levels.push_back(lod.offsets(level));
  return levels;
}

LoD::Level ComposeOffsets(const LoD::Level& outer, const LoD::Level& inner) {
  LoD::Level composed;
  std::ranges::transform(outer, composed.HostOverwrite(outer.size()).begin(),
                         [&](int64_t i) { return inner.at(i); });
  return composed;
}

}  // namespace loden

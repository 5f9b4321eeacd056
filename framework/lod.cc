#include "loden/framework/lod.h"

#include <algorithm>
#include <ostream>
#include <span>
#include <utility>

#include "loden/framework/patterns/cpu/offsets.h"

namespace loden {
namespace {

// Returns the longest length.
int64_t CheckOffsets(std::span<const int64_t> offsets, size_t level) {
  LODEN_REQUIRE(!offsets.empty(), kInvalidArgument, "LoD level ", level,
                " has no offsets; an empty batch is {0}");
  LODEN_REQUIRE(offsets[0] == 0, kInvalidArgument, "LoD level ", level,
                ", position 0: offsets start at 0, not ", offsets[0]);
  const int64_t longest = cpu::LongestStep(offsets);
  if (longest >= 0) return longest;
  const size_t i = std::ranges::is_sorted_until(offsets) - offsets.begin();
  Throw(ErrorCode::kInvalidArgument, "LoD level ", level, ", position ", i, ": offset ", offsets[i],
        " is less than the ", offsets[i - 1], " before it");
}

LoD::Level OffsetsOf(const std::vector<int64_t>& lengths, size_t level) {
  LoD::Level offsets;
  const WriteSpan<int64_t> sums = offsets.HostOverwrite(lengths.size() + 1);
  sums[0] = 0;
  for (size_t i = 0; i < lengths.size(); ++i) {
    LODEN_REQUIRE(lengths[i] >= 0 && !__builtin_add_overflow(sums[i], lengths[i], &sums[i + 1]),
                  kInvalidArgument, "LoD level ", level, ", position ", i, ": length ", lengths[i],
                  lengths[i] < 0 ? " is negative" : " overflows the offsets");
  }
  return offsets;
}

}  // namespace

LoD LoD::FromOffsets(const std::vector<Level>& levels) {
  std::vector<CheckedLevel> checked;
  checked.reserve(levels.size());
  return Extend(std::move(checked), levels);
}

LoD LoD::WithLastLevel(const Level& offsets) const {
  std::vector<CheckedLevel> checked;
  checked.reserve(depth_ + 1);
  for (int level = 0; level < depth_; ++level) checked.push_back(at(level));
  return Extend(std::move(checked), {&offsets, 1});
}

LoD LoD::Extend(std::vector<CheckedLevel> checked, std::span<const Level> finer) {
  for (const Level& offsets : finer) {
    const size_t level = checked.size();
    const int64_t longest = CheckOffsets(offsets.HostRead(), level);
    checked.push_back({offsets, longest});  // A copy, which refuses a level with an open span.
    if (level == 0) continue;
    const Level& above = checked[level - 1].offsets;
    LODEN_REQUIRE(std::cmp_equal(above.back(), offsets.size() - 1), kInvalidArgument, "LoD level ",
                  level - 1, ", position ", above.size() - 1, ": it ends at ", above.back(),
                  ", but level ", level, " has ", offsets.size() - 1, " sequences");
  }
  LoD lod;
  lod.depth_ = static_cast<int>(checked.size());
  lod.levels_ = std::make_shared<const std::vector<CheckedLevel>>(std::move(checked));
  return lod;
}

LoD LoD::FromLengths(const std::vector<std::vector<int64_t>>& levels) {
  std::vector<Level> offsets;
  offsets.reserve(levels.size());
  for (const auto& lengths : levels) offsets.push_back(OffsetsOf(lengths, offsets.size()));
  return FromOffsets(offsets);
}

std::vector<int64_t> LoD::lengths(int level) const {
  const std::span<const int64_t> sums = offsets(level).HostRead();
  std::vector<int64_t> result(sums.size() - 1);
  std::ranges::transform(sums.subspan(1), sums, result.begin(), std::minus());
  return result;
}

LoD LoD::WithoutLastLevel() const {
  LODEN_REQUIRE(depth_ > 0, kInvalidArgument, "the LoD has no levels");
  if (depth_ == 1) return {};
  LoD coarser = *this;
  --coarser.depth_;
  return coarser;
}

bool operator==(const LoD& a, const LoD& b) {
  if (a.depth_ != b.depth_) return false;
  for (int level = 0; a.levels_ != b.levels_ && level < a.depth_; ++level) {
    if (a.offsets(level) != b.offsets(level)) return false;
  }
  return true;
}

std::ostream& operator<<(std::ostream& out, const LoD& lod) {
  out << '[';
  for (int level = 0; level < lod.depth(); ++level) {
    out << (level == 0 ? "[" : ", [") << StrJoin(lod.offsets(level)) << ']';
  }
  return out << ']';
}

}  // namespace loden

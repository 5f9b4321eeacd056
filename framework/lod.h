#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <vector>

#include "loden/memory/mixed_vector.h"

namespace loden {

// Levels of detail: how rows group into sequences, and those into longer ones. Each level is a list
// of offsets into the next, coarsest first, and the last level's count rows. Two documents of 2 and
// 1 sentences, of 3, 4 and 2 words, are {{0, 2, 3}, {0, 3, 7, 9}}.
//
// A LoD is checked once, immutable, shared by its copies and thread-safe. Each level reaches a
// device once however many operators read it, and stays on the host too, so shapes never need a
// wait.
class LoD {
 public:
  using Level = MixedVector<int64_t>;

  // No levels: rows that are not grouped.
  LoD() = default;

  // These throw an Error that names the level and the position of a bad value. A level that was
  // made on a device is downloaded once, and keeps its copy there.
  static LoD FromOffsets(const std::vector<Level>& levels);
  static LoD FromLengths(const std::vector<std::vector<int64_t>>& levels);
  // Lets FromLengths({{3, 4}}) mean one level.
  static LoD FromLengths(std::initializer_list<std::vector<int64_t>> levels) {
    return FromLengths(std::vector(levels));
  }

  int depth() const { return depth_; }
  // A negative level counts from the end: -1 is the finest.
  const Level& offsets(int level = -1) const { return at(level).offsets; }
  std::vector<int64_t> lengths(int level = -1) const;
  int64_t sequence_count(int level = -1) const {
    return static_cast<int64_t>(offsets(level).size()) - 1;
  }
  int64_t max_length(int level = -1) const { return at(level).max_length; }
  int64_t row_count() const { return offsets().back(); }

  // The levels above the last, whose rows are this LoD's finest sequences. It shares them.
  LoD WithoutLastLevel() const;
  // With one more level, which divides each of this LoD's rows. It shares the others.
  LoD WithLastLevel(const Level& offsets) const;

  friend bool operator==(const LoD& a, const LoD& b);

 private:
  struct CheckedLevel {
    Level offsets;
    int64_t max_length;
  };

  static LoD Extend(std::vector<CheckedLevel> checked, std::span<const Level> finer);

  const CheckedLevel& at(int level) const {
    LODEN_REQUIRE(-depth_ <= level && level < depth_, kOutOfRange, "a LoD of depth ", depth_,
                  " has no level ", level);
    return (*levels_)[level < 0 ? level + depth_ : level];
  }

  std::shared_ptr<const std::vector<CheckedLevel>> levels_;
  int depth_ = 0;  // May be fewer than there are levels.
};

// The offsets: "[[0, 2, 3], [0, 3, 7, 9]]".
std::ostream& operator<<(std::ostream& out, const LoD& lod);

}  // namespace loden

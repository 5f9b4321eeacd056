#pragma once

#include <cstddef>
#include <cstdint>

#include "loden/framework/patterns/cpu/panel.h"
#include "loden/framework/patterns/segments.h"

namespace loden::cpu {

// Knows which sequence each row of a tile is in.
class SequenceCursor {
 public:
  static int64_t ScratchBytes(int64_t max_rows) { return (max_rows + kOvershoot) * 16; }

  SequenceCursor(const Segments& segments, std::byte* scratch)
      : segments_(segments), sequence_of_(reinterpret_cast<int64_t*>(scratch)) {}

  // Quickest for the rows that follow the last ones.
  void Seek(int64_t first_row, int64_t rows);

  int64_t first() const { return first_; }
  bool is_one_sequence() const { return first_ == last_; }

  // Each row's position, in every column.
  Panel Positions(int64_t columns) const;

  // Gives each row of `to` its sequence's row of `from`, which starts at first()'s. `scratch` has
  // room for the tile.
  void Expand(const Panel& to, const Panel& from, std::byte* scratch) const;

 private:
  // Runs are filled by whole vectors, past their ends, so that a tiny one takes no branch.
  static constexpr int64_t kOvershoot = 32;

  // A second number for each row.
  int64_t* spare() const { return sequence_of_ + rows_ + kOvershoot; }

  Segments segments_;
  int64_t* sequence_of_;  // Counted from first().
  int64_t first_row_ = -1;
  int64_t rows_ = 0;
  int64_t first_ = 0;
  int64_t last_ = 0;
};

}  // namespace loden::cpu

#pragma once

// How a batch of products is cut into tasks for the CPU. It depends on the shapes alone.

#include <algorithm>
#include <cstdint>

#include "loden/core/arithmetic.h"
#include "loden/kernels/dense/strided_matrix.h"

namespace loden::internal {

// Running totals lose digits over a great depth, so a deeper product is the float64 sum of parts.
inline constexpr int64_t kPartDepth = 4096;

// Roughly in cycles: for the arithmetic, for moving the matrices, and for the call.
inline double CostOf(const ProductSize& size) {
  const auto m = static_cast<double>(size.m);
  const auto n = static_cast<double>(size.n);
  const auto k = static_cast<double>(size.k);
  return m * std::max(n, 8.0) * k / 32 + (m * k + k * n + m * n) / 8 + 50;
}

// What is worth handing to a thread.
inline constexpr double kTaskCost = 8000;

inline int64_t ItemsPerTask(const ProductSize& item) {
  return static_cast<int64_t>(kTaskCost / CostOf(item)) + 1;
}

// An extent in pieces of whole units, as evenly as they allow.
template <int64_t kUnit>
struct Cut {
  // Into pieces of at most about `limit`, which is at least a unit.
  Cut(int64_t whole, int64_t limit) : extent(whole), pieces(CeilDiv(whole, limit)) {}

  int64_t Begin(int64_t piece) const {
    const int64_t units = CeilDiv(extent, kUnit);
    return std::min(extent, (units / pieces * piece + units % pieces * piece / pieces) * kUnit);
  }
  int64_t Size(int64_t piece) const { return Begin(piece + 1) - Begin(piece); }
  int64_t TypicalSize() const { return extent / pieces; }

  int64_t extent;
  int64_t pieces;
};

// The same part of each of some entries of the batch. If they are several, it is the whole.
struct Tile {
  int64_t entry;
  int64_t entries;
  int64_t row;
  int64_t column;
  ProductSize size;
};

// Each tile reads its operands anew, so tiles are as large as the caches allow, unless that leaves
// too few of them, or few that threads cannot share evenly.
class Tiling {
 public:
  Tiling(const ProductSize& whole, int64_t entries)
      : depth_(whole.k),
        entries_(entries),
        columns_(whole.n, whole.m <= 8 ? 8 * kSide : kSide),
        rows_(whole.m, kSide * ItemsPerTask({kSide, columns_.TypicalSize(), depth_})),
        grain_(rows_.pieces * columns_.pieces == 1 ? ItemsPerTask(whole) : 1) {
    while (count() < (count() % 2 == 0 ? 4 : 16)) {
      const ProductSize tile{rows_.TypicalSize(), columns_.TypicalSize(), depth_};
      if (CostOf(tile) < 2 * kTaskCost || depth_ >= 4 * kPartDepth) break;
      if (tile.n >= 2 * kColumnUnit && 2 * tile.n > tile.m) {
        columns_.pieces *= 2;
      } else if (tile.m >= 8 * kRowUnit) {
        rows_.pieces *= 2;
      } else {
        break;
      }
    }
  }

  int64_t count() const { return CeilDiv(entries_, grain_) * rows_.pieces * columns_.pieces; }

  Tile operator[](int64_t index) const {
    const int64_t entry = index / columns_.pieces / rows_.pieces * grain_;
    const int64_t down = index / columns_.pieces % rows_.pieces;
    const int64_t across = index % columns_.pieces;
    return {.entry = entry,
            .entries = std::min(grain_, entries_ - entry),
            .row = rows_.Begin(down),
            .column = columns_.Begin(across),
            .size = {rows_.Size(down), columns_.Size(across), depth_}};
  }

 private:
  static constexpr int64_t kSide = 512;
  // The largest block that the innermost loops keep in registers.
  static constexpr int64_t kRowUnit = 6;
  static constexpr int64_t kColumnUnit = 64;

  int64_t depth_;
  int64_t entries_;
  Cut<kColumnUnit> columns_;
  Cut<kRowUnit> rows_;
  int64_t grain_;
};

}  // namespace loden::internal

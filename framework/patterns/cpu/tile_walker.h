#pragma once

#include <algorithm>
#include <cstdint>

#include "loden/core/arithmetic.h"
#include "loden/framework/patterns/cpu/tiles.h"

namespace loden::cpu {

// Column sums move to float64 after about this many rows.
inline constexpr int64_t kRowsPerSum = 128;

// In a vector of floats.
inline constexpr int64_t kMaxLanes = 16;

// How a plan is cut up.
struct Tiling {
  int64_t Side(const internal::Plan& plan, int axis) const {
    return axis == plan.column_axis() ? columns : axis == plan.row_axis() ? rows : 1;
  }

  int64_t Count(const internal::Plan& plan) const {
    int64_t tiles = whole_rows ? 1 : Pieces(plan.width(), columns);
    for (int axis = 0; axis < plan.row_axis(); ++axis) tiles *= plan.extents[axis];
    return tiles * Pieces(plan.extents[plan.row_axis()], rows);
  }

  // Whether the loop can work on the operand's own memory.
  bool IsDirect(const internal::Plan& plan, const internal::Plan::Operand& operand) const {
    using internal::Role;
    if (operand.dtype != operand.seen_as || across_rows) return false;
    // A row-wise loop may read its inputs after it has written.
    if (operand.in_place && whole_rows) return false;
    if (operand.role != Role::kElements) return operand.role == Role::kPerRow;
    return (operand.strides[plan.column_axis()] == 1 || columns == 1) &&
           (!packs_rows || operand.strides[plan.row_axis()] == columns) &&
           !IsStreamed(plan, operand);
  }

  bool IsStreamed(const internal::Plan& plan, const internal::Plan::Operand& operand) const {
    return streams && operand.written && operand.role == internal::Role::kElements &&
           !operand.in_place &&
           (columns >= 64 ? operand.strides[plan.column_axis()] == 1
                          : (columns == 1 || operand.strides[plan.column_axis()] == 1) &&
                                operand.strides[plan.row_axis()] == columns);
  }

  bool transposed = false;
  bool streams = false;
  bool whole_rows = false;
  bool across_rows = false;
  bool packs_rows = false;
  int64_t columns = 0;
  int64_t rows = 0;

 private:
  // Most tensors are one tile, and a division would be much of their cost.
  static int64_t Pieces(int64_t extent, int64_t side) {
    return extent == side ? 1 : CeilDiv(extent, side);
  }
};

// Does the tiles [first, last), in order, on this thread.
void WalkTiles(const Context& ctx, const internal::Plan& plan, const Tiling& tiling,
               const TileLoop* loop, int64_t group, int64_t first, int64_t last);

}  // namespace loden::cpu

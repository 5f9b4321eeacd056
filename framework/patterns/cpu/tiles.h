#pragma once

// Walks a Plan in rectangles that stay in the cache, so that a functor's loop sees only contiguous
// rows of one type. Operands that are strided, broadcast or of another dtype pass through buffers,
// and a large output is written past the cache. The tiles depend on shapes and layouts alone.

#include <cstddef>
#include <cstdint>

#include "loden/core/function_ref.h"
#include "loden/framework/patterns/plan.h"

namespace loden::cpu {

struct Tile {
  template <typename T>
  T* Row(size_t operand, int64_t row) const {
    return static_cast<T*>(data[operand]) + row * pitch[operand];
  }
  void Set(size_t operand, const void* first, int64_t elements_between_rows) {
    data[operand] = const_cast<void*>(first);
    pitch[operand] = elements_between_rows;
  }

  int64_t rows;
  int64_t columns;
  void* data[internal::kMaxOperands];
  int64_t pitch[internal::kMaxOperands];
};

// No functor is slow enough for threads to share fewer elements than this.
inline constexpr int64_t kNeverShared = 8192;

using TileLoop = FunctionRef<void(const Tile&)>;

// For an element-wise loop. It may reorder the plan's axes. With no loop, it copies operand 1 to
// operand 0.
void MapTiles(const Context& ctx, internal::Plan& plan, const TileLoop* loop);

// For a loop that needs whole rows. Each of the `groups` has its own row in every kSums operand, or
// with no such operand, `groups` is 0.
void MapRowTiles(const Context& ctx, const internal::Plan& plan, int64_t groups, TileLoop loop);

// The same for a loop that takes many rows at once, where that is the faster. The tile's columns
// are contiguous and a pitch apart, with room for a whole vector past the last row.
bool SuitsLanes(const internal::Plan& plan);
void MapAcrossRows(const Context& ctx, const internal::Plan& plan, TileLoop loop);

}  // namespace loden::cpu

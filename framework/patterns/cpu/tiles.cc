#include "loden/framework/patterns/cpu/tiles.h"

#include <algorithm>
#include <cstdlib>

#include "loden/framework/patterns/cpu/runs.h"
#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/framework/patterns/cpu/tile_walker.h"

namespace loden::cpu {
namespace {

using internal::Plan;
using internal::Role;

// Elements in a tile, by what happens to them.
constexpr int64_t kDirectTile = kTaskElements;
constexpr int64_t kBufferedTile = 1024;
constexpr int64_t kStreamedTileBytes = 2048;
constexpr int64_t kTransposedRows = 64;
constexpr int64_t kTransposedColumns = 256;
// Rows narrower than this are packed end to end, to fill the vectors.
constexpr int64_t kNarrow = 32;

// Whether an operand is adjacent along `axis`, while each step along a row costs it a cache line.
bool IsTransposed(const Plan& plan, int axis) {
  return plan.extents[axis] >= 4 && std::ranges::any_of(plan.used(), [&](const auto& operand) {
           return operand.role == Role::kElements && operand.strides[axis] == 1 &&
                  std::abs(operand.strides[plan.column_axis()]) * SizeOf(operand.dtype) >= 64;
         });
}

// Makes the rows of the axis that suits them best, and returns whether an operand is transposed.
bool ChooseRows(Plan& plan) {
  const int rows = plan.row_axis();
  if (plan.segments.offsets != nullptr) return plan.width() >= 8 && IsTransposed(plan, rows);
  for (int axis = rows; axis >= 0 && plan.width() >= 8; --axis) {
    if (!IsTransposed(plan, axis)) continue;
    plan.SwapAxes(axis, rows);
    return true;
  }
  if (plan.width() * plan.extents[rows] < kNarrow) {
    plan.SwapAxes(rows, static_cast<int>(std::max_element(plan.extents, plan.extents + rows + 1) -
                                         plan.extents));
  }
  return false;
}

bool Streams(const Plan& plan) {
  int64_t bytes = 0;
  for (const Plan::Operand& operand : plan.used()) {
    if (operand.written && operand.role == Role::kElements && !operand.in_place)
      bytes += plan.row_count * plan.width() * SizeOf(operand.dtype);
  }
  return BypassesCache(bytes);
}

// A group is a run of tiles. Their number suits the pool, unless a result depends on it.
void Walk(const Context& ctx, const Plan& plan, const Tiling& tiling, int64_t groups,
          const TileLoop* loop) {
  const int64_t tiles = tiling.Count(plan);
  if (groups == 0) {
    const int threads = IsSmall(plan.row_count, plan.width()) ? 1 : ctx.thread_pool().size();
    groups = threads == 1 ? 1
                          : std::min({tiles, plan.row_count * plan.width() / kTaskElements,
                                      int64_t{8} * threads});
  }
  RunTasks(ctx, groups, [&](int64_t group) {
    const auto first_of = [&](int64_t at) {
      return at * (tiles / groups) + std::min(at, tiles % groups);
    };
    WalkTiles(ctx, plan, tiling, loop, group, first_of(group), first_of(group + 1));
  });
}

}  // namespace

void MapTiles(const Context& ctx, Plan& plan, const TileLoop* loop) {
  const int64_t width = plan.width();
  if (plan.row_count == 0 || width == 0) return;
  Tiling tiling{.transposed = ChooseRows(plan), .streams = Streams(plan)};
  const int64_t height = plan.extents[plan.row_axis()];
  if (tiling.transposed) {
    tiling.rows = std::min(height, kTransposedRows);
    tiling.columns = std::min(width, kTransposedColumns);
    return Walk(ctx, plan, tiling, 0, loop);
  }
  tiling.packs_rows = width < kNarrow && height > 1;
  tiling.columns = width;
  const bool all_direct = std::ranges::all_of(
      plan.used(), [&](const auto& operand) { return tiling.IsDirect(plan, operand); });
  const int64_t elements = all_direct       ? kDirectTile
                           : tiling.streams ? kStreamedTileBytes / SizeOf(plan.operands[0].dtype)
                                            : kBufferedTile;
  tiling.columns = std::min(width, elements);
  tiling.rows = height == 1 ? 1 : std::min(height, elements / tiling.columns);
  Walk(ctx, plan, tiling, 0, loop);
}

void MapRowTiles(const Context& ctx, const Plan& plan, int64_t groups, TileLoop loop) {
  constexpr int64_t kMaxBuffer = 1 << 18;
  const int64_t width = std::max<int64_t>(plan.width(), 1);
  Tiling tiling{.transposed = IsTransposed(plan, plan.row_axis()),
                .streams = Streams(plan) && width <= kMaxBuffer,
                .whole_rows = true,
                .columns = width};
  const int64_t rows = std::max(kBufferedTile / width,
                                tiling.transposed ? std::min<int64_t>(32, kMaxBuffer / width) : 1);
  tiling.rows = std::clamp<int64_t>(std::min(rows, plan.extents[plan.row_axis()]), 1, kRowsPerSum);
  Walk(ctx, plan, tiling, groups, &loop);
}

}  // namespace loden::cpu

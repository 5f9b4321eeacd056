#include "loden/framework/patterns/cpu/tiles.h"

#include <algorithm>
#include <chrono>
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
constexpr int64_t kBufferedTile = 2048;
constexpr int64_t kStreamedTileBytes = 2048;
constexpr int64_t kTransposedRows = 64;
constexpr int64_t kTransposedColumns = 256;
// The least work that pays for another thread.
constexpr std::chrono::nanoseconds kTaskTime(2000);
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

// Shares the tiles [first, last) between `groups`.
void Share(const Context& ctx, const Plan& plan, const Tiling& tiling, const TileLoop* loop,
           int64_t first, int64_t last, int64_t groups) {
  const int64_t each = (last - first) / groups;
  const int64_t longer = (last - first) % groups;
  RunTasks(ctx, groups, [&](int64_t group) {
    const int64_t begin = first + group * each + std::min(group, longer);
    WalkTiles(ctx, plan, tiling, loop, group, begin, begin + each + (group < longer ? 1 : 0));
  });
}

// The number of groups suits the pool and the time that the tiles take, unless a result depends on
// it.
void Walk(const Context& ctx, const Plan& plan, const Tiling& tiling, int64_t groups,
          const TileLoop* loop) {
  const int64_t tiles = tiling.Count(plan);
  const int64_t elements = plan.row_count * plan.width();
  if (groups > 0) return Share(ctx, plan, tiling, loop, 0, tiles, groups);
  const int64_t threads = elements < kNeverShared || tiles < 2 ? 1 : ctx.thread_pool().size();
  if (threads == 1) return WalkTiles(ctx, plan, tiling, loop, 0, 0, tiles);
  if (!IsSmall(elements, 1) || tiles < 4)
    return Share(ctx, plan, tiling, loop, 0, tiles,
                 std::clamp<int64_t>(std::min(tiles, elements / kTaskElements), 1, 8 * threads));
  // At this size it depends on the functor, whose cost shows in the first tile.
  const auto start = std::chrono::steady_clock::now();
  WalkTiles(ctx, plan, tiling, loop, 0, 0, 1);
  const int64_t worth = (std::chrono::steady_clock::now() - start) * (tiles - 1) / kTaskTime;
  Share(ctx, plan, tiling, loop, 1, tiles,
        std::clamp<int64_t>(worth, 1, std::min(tiles - 1, threads)));
}

}  // namespace

void MapTiles(const Context& ctx, Plan& plan, const TileLoop* loop) {
  const int64_t width = plan.width();
  if (plan.row_count == 0) return;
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
  const int64_t elements = all_direct       ? std::clamp(RoundUp(plan.row_count * width / 15, 256),
                                                         kBufferedTile / 2, kDirectTile)
                           : tiling.streams ? kStreamedTileBytes / SizeOf(plan.operands[0].dtype)
                                            : kBufferedTile;
  tiling.columns = std::min(width, elements);
  tiling.rows = height == 1 ? 1 : std::min(height, elements / tiling.columns);
  Walk(ctx, plan, tiling, 0, loop);
}

void MapRowTiles(const Context& ctx, const Plan& plan, int64_t groups, TileLoop loop) {
  if (plan.row_count == 0) return;
  constexpr int64_t kMaxBuffer = 1 << 18;
  const int64_t width = std::max<int64_t>(plan.width(), 1);
  Tiling tiling{.transposed = IsTransposed(plan, plan.row_axis()),
                .streams = Streams(plan) && width <= kMaxBuffer,
                .whole_rows = true,
                .columns = width};
  const int64_t rows = std::max(kBufferedTile / 2 / width,
                                tiling.transposed ? std::min<int64_t>(32, kMaxBuffer / width) : 1);
  tiling.rows = std::clamp<int64_t>(std::min(rows, plan.extents[plan.row_axis()]), 1, kRowsPerSum);
  Walk(ctx, plan, tiling, groups, &loop);
}

bool SuitsLanes(const Plan& plan) {
  constexpr int64_t kMaxWidth = 1 << 14;
  const int64_t rows = plan.extents[plan.row_axis()];
  if (rows < 8 || plan.width() == 0 || plan.width() > kMaxWidth) return false;
  // Half the operands or more would have to be transposed otherwise.
  int side_by_side = 0;
  for (const Plan::Operand& operand : plan.used()) {
    if (operand.role != Role::kElements || operand.strides[plan.row_axis()] == 0) continue;
    side_by_side += operand.strides[plan.row_axis()] < operand.strides[plan.column_axis()] ? 1 : -1;
  }
  return side_by_side > 0 || plan.width() <= (side_by_side == 0 ? 256 : 80);
}

void MapAcrossRows(const Context& ctx, const Plan& plan, TileLoop loop) {
  const int64_t width = plan.width();
  // Pieces of rows that lie far apart should be several cache lines long.
  const int64_t most = width <= 1024 ? 128 : width <= 4096 ? 64 : 32;
  const int64_t rows = IsTransposed(plan, plan.row_axis()) && !IsSmall(plan.row_count, width)
                           ? most
                           : std::clamp<int64_t>(kBufferedTile / 2 / width, 1, most);
  const Tiling tiling{.whole_rows = true,
                      .across_rows = true,
                      .columns = width,
                      .rows = RoundUp(std::min(rows, plan.extents[plan.row_axis()]), kMaxLanes)};
  Walk(ctx, plan, tiling, 0, &loop);
}

}  // namespace loden::cpu

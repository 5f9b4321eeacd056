#include "loden/framework/patterns/device/reduce_cuts.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace loden::device {
namespace {

constexpr int64_t kWarp = 32;
constexpr int64_t kFewPieces = 32;

int PowerAbove(int64_t count, int64_t most) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(count, 1, most)));
}

}  // namespace

ReduceCuts::ReduceCuts(const Segments& its_segments, int64_t its_rows, int64_t packs, int rows_each)
    : segments(its_segments), rows(its_rows) {
  constexpr int64_t kStepsEach = 8;
  const int64_t loads = rows / rows_each * packs;
  const bool is_small = loads < kStepsEach * kBusyThreads;
  // A small problem has threads to spare, so its teams suit its longest segment.
  const int64_t spare_lanes = kBusyThreads / 2 / (segments.count * packs);
  const int64_t lanes = std::max(rows / segments.count / rows_each / kStepsEach,
                                 std::min(segments.max_length / rows_each / 4, spare_lanes));
  team.columns = PowerAbove(packs, is_small && lanes > kStepsEach ? 8 : kWarp);
  team.lanes = PowerAbove(lanes, kBlockThreads / team.columns);
  tiles = Divider(CeilDiv<int64_t>(packs, team.columns));

  const int64_t steps = std::clamp<int64_t>(loads / kBusyThreads, 16, 64);
  // Neither the pieces nor their count may grow so large that a sum loses its digits.
  const auto balanced = static_cast<int64_t>(std::sqrt(segments.max_length / 32 * team.lanes));
  chunk = RoundUp<int64_t>(std::max(steps * team.lanes * rows_each, balanced), rows_each);
  // Another launch would cost more than the longer jobs do.
  if (segments.max_length <= 2 * chunk) chunk *= 2;
  chunks = segments.max_length <= chunk ? 0 : CeilDiv(rows, chunk);
}

PieceRound::PieceRound(const ReduceCuts& cuts, int64_t width, int round)
    : shortest(round == 0 ? cuts.chunk : kFewPieces * cuts.chunk),
      longest(round == 0 ? kFewPieces * cuts.chunk : INT64_MAX) {
  const int columns = PowerAbove(width, round == 0 ? kWarp : 8);
  team = {columns, round == 0 ? PowerAbove(kWarp / columns, 4) : kBlockThreads / columns};
  tiles = Divider(CeilDiv<int64_t>(width, columns));
  const Segments& segments = cuts.segments;
  const bool all_longer = segments.offsets == nullptr && segments.max_length > longest;
  if (segments.max_length > shortest && !all_longer)
    job_count = CeilDiv(cuts.rows, shortest) * tiles.divisor();
}

}  // namespace loden::device

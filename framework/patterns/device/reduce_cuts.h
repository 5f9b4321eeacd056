#pragma once

// How a reduction's rows are dealt to teams, by shape alone, with nothing prepared on the host.
//
// A segment of at most `chunk` rows is one job. The longer ones are cut wherever a row's number is
// a multiple of `chunk`. So a chunk has at most two pieces of long segments: one that continues a
// segment, and one that starts a segment. Each is a job, and a later launch combines their totals.

#include <cstdint>

#include "loden/framework/math/basic.h"
#include "loden/framework/patterns/device/divider.h"
#include "loden/framework/patterns/device/teams.h"
#include "loden/framework/patterns/segments.h"

namespace loden::device {

// The rows [first, last), for one team's columns.
struct ReduceJob {
  LODEN_HOST_DEVICE explicit operator bool() const { return segment >= 0; }

  int64_t segment = -1;
  int64_t first = 0;
  int64_t last = 0;
  int64_t tile = 0;
  int64_t piece = -1;  // Where its totals are kept, unless it is a whole segment.
};

struct ReduceCuts {
  // A thread loads `packs` packs for a whole row, or with `rows_each` above one, so many rows at
  // once.
  ReduceCuts(const Segments& its_segments, int64_t its_rows, int64_t packs, int rows_each);

  int64_t job_count() const { return (2 * chunks + segments.count) * tiles.divisor(); }

  // Pieces come first, since they take longest.
  LODEN_HOST_DEVICE ReduceJob JobAt(int64_t number) const {
    const auto [index, tile] = tiles.Split(number);
    if (index >= 2 * chunks) {
      const int64_t segment = index - 2 * chunks;
      const ReduceJob whole{segment, segments.begin(segment), segments.end(segment), tile};
      return whole.last - whole.first <= chunk ? whole : ReduceJob();
    }
    const bool starts = index >= chunks;
    const int64_t first = (starts ? index - chunks : index) * chunk;
    const int64_t last = Min(first + chunk, rows);
    const int64_t segment = segments.Holding(starts ? last - 1 : first);
    const int64_t begin = segments.begin(segment);
    const int64_t end = segments.end(segment);
    if (end - begin <= chunk || (begin >= first) != starts) return {};
    return {segment, Max(begin, first), Min(end, last), tile, index};
  }

  Segments segments;
  int64_t rows;
  TeamShape team;
  Divider tiles;   // Teams across a row.
  int64_t chunk;   // In rows.
  int64_t chunks;  // Zero if no segment is long.
};

// A launch that combines the pieces of the segments with more than `shortest` rows and at most
// `longest`. There is a job for each `shortest` rows: at most one such segment starts in them.
struct PieceRound {
  static constexpr int kRounds = 2;

  // Segments of few pieces get small teams, and the others large ones.
  PieceRound(const ReduceCuts& cuts, int64_t width, int round);

  int64_t job_count = 0;
  int64_t shortest;
  int64_t longest;
  TeamShape team;
  Divider tiles;
};

}  // namespace loden::device

#pragma once

#include <cstddef>
#include <cstdint>

#include "loden/framework/patterns/plan.h"

namespace loden::device {

// How MapRows deals rows to a GPU's threads, by shape and layout alone. The rows go to groups in
// turn. A group has a team of threads, in which lane i takes the columns i, i + lanes and so on.
struct RowTeams {
  static constexpr int kMaxThreads = 512;

  struct Needs {
    bool has_warps;       // Else a team is one thread.
    bool may_interleave;  // The functor takes the same passes for every row.
    bool has_sums;
    size_t room_bytes;  // For each column: of scratch and sums.
  };

  RowTeams(const internal::Plan& plan, const Needs& needs);

  LODEN_HOST_DEVICE int span() const { return 1 << (lane_shift + spacing_shift); }
  LODEN_HOST_DEVICE int64_t threads() const { return groups << lane_shift; }

  int64_t rows;
  int64_t groups;
  int lane_shift = 0;
  // If rows are neighbours in memory, 2^this teams are interleaved, and so read whole lines.
  int spacing_shift = 0;
  int block;
  int64_t columns_each;  // That a lane has, at most.
  size_t shared_bytes;   // For a block's room, or zero if that is in global memory.
  bool is_plain = true;  // Columns are consecutive, and can be counted in an int.
};

}  // namespace loden::device

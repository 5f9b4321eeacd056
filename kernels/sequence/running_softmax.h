#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "loden/framework/math.h"
#include "loden/framework/patterns/cpu/lanes.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::internal {

// The softmax of each of up to kQueries columns of scores, which arrive some rows at a time. A
// column is a vector's lane, so nothing is ever summed across a vector.
template <typename A, int kQueries>
struct RunningSoftmax {
  // Turns a block of scores into weights, relative to the greatest score so far. Its rows are whole
  // vectors long.
  void Weigh(A* scores, int64_t rows, int64_t columns, A scale, bool is_first) {
    RunVectorized([=, this](auto bytes) {
      constexpr int kLanes = bytes / sizeof(A);
      for (int64_t j = 0; j < columns; j += kLanes)
        WeighLanes<cpu::Lanes<A, kLanes>>(scores + j, rows, columns, j, scale, is_first);
    });
  }

  // The caller sets these for each block: a column sees only its rows [first_seen, last_seen).
  alignas(64) A first_seen[kQueries];
  alignas(64) A last_seen[kQueries];

  alignas(64) A peak[kQueries];
  alignas(64) A total[kQueries];   // Of all the weights.
  alignas(64) A shrink[kQueries];  // The last block multiplied the weights before it by this.

 private:
  template <typename Lanes>
  void WeighLanes(A* scores, int64_t rows, int64_t pitch, int64_t j, A scale, bool is_first) {
    const Lanes first = Lanes::Load(first_seen + j);
    const Lanes last = Lanes::Load(last_seen + j);
    const Lanes old_peak =
        is_first ? Lanes::All(std::numeric_limits<A>::lowest()) : Lanes::Load(peak + j);
    Lanes greatest = old_peak;
    for (int64_t i = 0; i < rows; ++i) {
      const auto mask = [scale, row = static_cast<A>(i)](A score, A from, A to) {
        const A seen = row >= from ? score * scale : -std::numeric_limits<A>::infinity();
        return row < to ? seen : -std::numeric_limits<A>::infinity();
      };
      const Lanes masked = Lanes::Load(scores + i * pitch).Map(mask, first, last);
      masked.Store(scores + i * pitch);
      // A NaN is passed over here, and spoils the total below.
      greatest = greatest.Map([](A a, A b) { return b > a ? b : a; }, masked);
    }
    const auto weigh = [](A score, A top) { return Exp(score - top); };
    Lanes sum = Lanes::All(0);
    for (int64_t i = 0; i < rows; ++i) {
      const Lanes weights = Lanes::Load(scores + i * pitch).Map(weigh, greatest);
      weights.Store(scores + i * pitch);
      sum = sum.Map([](A a, A b) { return a + b; }, weights);
    }
    if (!is_first) {
      const Lanes factor = old_peak.Map(weigh, greatest);
      factor.Store(shrink + j);
      sum = sum.Map([](A a, A b, A c) { return a + b * c; }, Lanes::Load(total + j), factor);
    }
    greatest.Store(peak + j);
    sum.Store(total + j);
  }
};

}  // namespace loden::internal

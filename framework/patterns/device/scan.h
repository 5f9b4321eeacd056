#pragma once

#include <cstdint>

#include "loden/framework/math/basic.h"
#include "loden/framework/patterns/convert.h"
#include "loden/framework/patterns/device/threads.h"

namespace loden::device {

// One step of a scan of [outer, length, inner] along its middle, which is cut into chunks. Without
// `y` it sets each chunk's `totals`. With it, those have been scanned.
template <typename Reducer, typename T, typename Out>
struct ScanChunks {
  using A = typename Reducer::Accumulator;

  // Some columns of one chunk.
  struct Part {
    int64_t first;  // The index of its first element.
    int64_t rows;
    int64_t total;  // The index of its first total.
    bool has_carry;
  };

  LODEN_HOST_DEVICE int64_t count() const { return length <= side ? 1 : CeilDiv(length, side); }

  LODEN_HOST_DEVICE Part PartAt(int64_t block, int64_t chunk, int64_t column) const {
    return {(block * length + chunk * side) * inner + column, Min(side, length - chunk * side),
            (block * count() + chunk) * inner + column, y != nullptr && chunk > 0};
  }

  LODEN_HOST_DEVICE A Carry(const Part& part, int64_t column) const {
    return part.has_carry ? totals[part.total - inner + column] : reducer.Identity();
  }

  // One column, from the row `done` on.
  LODEN_HOST_DEVICE void Finish(const Part& part, int64_t column, int64_t done, A total) const {
    const A carry = Carry(part, column);
    for (int64_t row = done; row < part.rows; ++row) {
      const int64_t i = part.first + row * inner + column;
      total = reducer.Combine(total, reducer.Lift(Load<A>(x, i)));
      if (y != nullptr) Store(y, i, reducer.Combine(carry, total));
    }
    if (y == nullptr) totals[part.total + column] = total;
  }

  // A thread a chunk and column.
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    Finish(PartAt(i / inner / count(), i / inner % count(), i % inner), 0, 0, reducer.Identity());
  }

  Reducer reducer;
  const T* x;
  Out* y;
  A* totals;
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t side;
};

}  // namespace loden::device

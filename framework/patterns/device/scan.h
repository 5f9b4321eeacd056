#pragma once

#include <cstdint>

#include "loden/framework/math/basic.h"
#include "loden/framework/patterns/convert.h"
#include "loden/framework/patterns/device/divider.h"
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

  int64_t count() const { return length <= side ? 1 : CeilDiv(length, side); }

  Part PartAt(int64_t block, int64_t chunk, int64_t column) const {
    return PartAt(block, chunk, column, count());
  }
  LODEN_HOST_DEVICE Part PartAt(int64_t block, int64_t chunk, int64_t column,
                                int64_t chunk_count) const {
    return {(block * length + chunk * side) * inner + column, Min(side, length - chunk * side),
            (block * chunk_count + chunk) * inner + column, y != nullptr && chunk > 0};
  }

  LODEN_HOST_DEVICE A Carry(const Part& part, int64_t column) const {
    return part.has_carry ? totals[part.total - inner + column] : reducer.Identity();
  }

  // One column, from the row `done` on. It loads kInFlight rows before it stores any.
  template <int kInFlight = 1>
  LODEN_HOST_DEVICE void Finish(const Part& part, int64_t column, int64_t done, A total) const {
    const A carry = Carry(part, column);
    for (int64_t row = done; row < part.rows; row += kInFlight) {
      const int64_t first = part.first + row * inner + column;
      A elements[kInFlight];
      LODEN_UNROLL
      for (int i = 0; i < kInFlight; ++i)
        elements[i] = row + i < part.rows ? Load<A>(x, first + i * inner) : A();
      LODEN_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (row + i >= part.rows) continue;
        total = reducer.Combine(total, reducer.Lift(elements[i]));
        if (y != nullptr) Store(y, first + i * inner, reducer.Combine(carry, total));
      }
    }
    if (y == nullptr) totals[part.total + column] = total;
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

// A thread a chunk and column.
template <typename Chunks>
struct ScanThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    const auto [number, column] = by_inner.Split(i);
    const auto [block, chunk] = by_count.Split(number);
    chunks.template Finish<8>(chunks.PartAt(block, chunk, column, by_count.divisor()), 0, 0,
                              chunks.reducer.Identity());
  }

  Chunks chunks;
  Divider by_inner = Divider(chunks.inner);
  Divider by_count = Divider(chunks.count());
};

inline namespace LODEN_BUILD_KIND {

// Whether a warp shares each chunk. `sim` has none.
inline bool ScansInWarps([[maybe_unused]] int64_t length, [[maybe_unused]] int64_t inner) {
#ifdef __CUDACC__
  return inner == 1 && length > 16;
#else
  return false;
#endif
}

// The length of a chunk. A row that is one chunk is read once, and any other twice. No thread adds
// more than 256 terms in turn.
inline int64_t ScanSide(int64_t outer, int64_t length, int64_t inner) {
  if (ScansInWarps(length, inner)) return outer >= 1024 && length <= 1 << 14 ? length : 2048;
  return outer * inner >= kBusyThreads / 8 && length <= 256 ? length : 64;
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device

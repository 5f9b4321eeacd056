#pragma once

#include <algorithm>
#include <cstdint>

#include "loden/framework/patterns/cpu/reduce_loops.h"
#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {

inline constexpr int64_t kScanColumns = 1024;

// Adjacent elements are scanned inside each vector, by shifts.
template <int kLanes, typename Chunks>
void ScanAdjacent(const Chunks& chunks, const typename Chunks::Part& part) {
  if (chunks.y == nullptr) {
    chunks.totals[part.total] = ReduceRun<kLanes>(chunks.reducer, chunks.x + part.first, part.rows);
    return;
  }
  const VectorReducer<decltype(chunks.reducer), kLanes> vectors{chunks.reducer};
  const auto identity = vectors.Identity();
  const auto carry = decltype(identity)::All(chunks.Carry(part, 0));
  auto before = identity;
  int64_t done = 0;
  for (; done + kLanes <= part.rows; done += kLanes) {
    const auto own = vectors.Lift(chunks.x + part.first + done).Scan(vectors.combine(), identity);
    vectors.Combine(carry, vectors.Combine(before, own)).Store(chunks.y + part.first + done);
    before = vectors.Combine(before, own.AllLast());
  }
  chunks.Finish(part, 0, done, before.first());
}

template <typename Chunks>
void ScanColumns(const Chunks& chunks, const typename Chunks::Part& part, int64_t columns) {
  using A = typename Chunks::A;
  const auto& reducer = chunks.reducer;
  alignas(64) A carries[kScanColumns];
  alignas(64) A totals[kScanColumns];
  for (int64_t j = 0; j < columns; ++j) {
    carries[j] = chunks.Carry(part, j);
    totals[j] = reducer.Identity();
  }
  for (int64_t row = 0, first = part.first; row < part.rows; ++row, first += chunks.inner) {
    const auto add = [&](int64_t j) {
      return totals[j] = reducer.Combine(totals[j], reducer.Lift(Load<A>(chunks.x, first + j)));
    };
    if (chunks.y == nullptr) {
      for (int64_t j = 0; j < columns; ++j) add(j);
      continue;
    }
    LODEN_INDEPENDENT_ITERATIONS
    for (int64_t j = 0; j < columns; ++j)
      Store(chunks.y, first + j, reducer.Combine(carries[j], add(j)));
  }
  if (chunks.y == nullptr) std::copy_n(totals, columns, chunks.totals + part.total);
}

// The parts [first, last), of up to kScanColumns each.
template <int kLanes, typename Chunks>
void ScanParts(const Chunks chunks, int64_t first, int64_t last) {
  const int64_t across = CeilDiv(chunks.inner, kScanColumns);
  const int64_t count = chunks.count();
  int64_t column = first % across * kScanColumns;
  int64_t chunk = first / across % count;
  for (int64_t block = first / across / count; first < last; ++first) {
    const auto part = chunks.PartAt(block, chunk, column);
    const int64_t columns = std::min(kScanColumns, chunks.inner - column);
    if (chunks.inner == 1) {
      ScanAdjacent<kLanes>(chunks, part);
    } else if (columns < kLanes) {
      for (int64_t j = 0; j < columns; ++j) chunks.Finish(part, j, 0, chunks.reducer.Identity());
    } else {
      ScanColumns(chunks, part, columns);
    }
    column += kScanColumns;
    if (column < chunks.inner) continue;
    column = 0;
    if (++chunk < count) continue;
    chunk = 0;
    ++block;
  }
}

template <typename Chunks>
void ScanChunks(const Context& ctx, const Chunks& chunks) {
  const int64_t parts = chunks.outer * chunks.count() * CeilDiv(chunks.inner, kScanColumns);
  RunRanges(ctx, parts, std::min(chunks.side, chunks.length) * std::min(chunks.inner, kScanColumns),
            [&](int64_t first, int64_t last) {
              RunVectorized([&](auto bytes) {
                ScanParts<decltype(bytes)::value / sizeof(typename Chunks::A)>(chunks, first, last);
              });
            });
}

}  // namespace loden::cpu

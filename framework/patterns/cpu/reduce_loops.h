#pragma once

// The inner loops of reductions, one for each kind of row. They are inlined into RunVectorized's
// functions. Results go to a `sink(for_each_total)`, which picks a `take(column, total)` and calls
// `for_each_total(take)`. A column may be taken twice.

#include <algorithm>
#include <cstdint>

#include "loden/framework/patterns/convert.h"
#include "loden/framework/patterns/rows.h"

namespace loden::cpu {

// Folds `lanes` in halves, to one.
template <int kLanes, typename A, typename Reducer>
A FoldLanes(const Reducer& reducer, const A (&lanes)[kLanes]) {
  if constexpr (kLanes == 1) {
    return lanes[0];
  } else {
    A halves[kLanes / 2];
#pragma omp simd
    for (int j = 0; j < kLanes / 2; ++j)
      halves[j] = reducer.Combine(lanes[j], lanes[j + kLanes / 2]);
    return FoldLanes(reducer, halves);
  }
}

// The total of adjacent elements, with one in each lane.
template <int kLanes, typename T, typename Reducer>
auto ReduceRun(const Reducer& reducer, const T* data, int64_t count) {
  using A = typename Reducer::Accumulator;
  const auto element = [&](int64_t i) { return reducer.Lift(Load<A>(data, i)); };
  A lanes[kLanes];
  const auto rest = static_cast<int>(count % kLanes);
  const int64_t whole = count - rest;
#pragma omp simd
  for (int j = 0; j < kLanes; ++j) lanes[j] = j < rest ? element(whole + j) : reducer.Identity();
  int64_t i = 0;
  for (; i + 4 * kLanes <= whole; i += 4 * kLanes) {
#pragma omp simd
    for (int j = 0; j < kLanes; ++j) {
      const A low = reducer.Combine(element(i + j), element(i + kLanes + j));
      const A high = reducer.Combine(element(i + 2 * kLanes + j), element(i + 3 * kLanes + j));
      lanes[j] = reducer.Combine(lanes[j], reducer.Combine(low, high));
    }
  }
  for (; i < whole; i += kLanes) {
#pragma omp simd
    for (int j = 0; j < kLanes; ++j) lanes[j] = reducer.Combine(lanes[j], element(i + j));
  }
  return FoldLanes(reducer, lanes);
}

// Rows that ids pick lie anywhere, so the processor cannot see them coming.
template <typename T>
void PrefetchRow(const RowReader<T>& rows, int64_t row, int64_t column, int64_t bytes) {
  constexpr int64_t kAhead = 12;
  const int64_t id = rows.ids[std::min(row + kAhead, rows.count - 1)];
  const auto* first = reinterpret_cast<const char*>(rows.data + id * rows.stride + column);
  for (int64_t line = 0; line < bytes; line += 64) __builtin_prefetch(first + line);
}

// Rows of kLanes to kVectors * kLanes columns, whose totals stay in registers. Vectors that would
// pass the row's end are moved back to overlap the others, which costs less than a mask.
template <int kLanes, int kVectors, typename T, typename Reducer, typename Sink>
void ReduceNarrowRows(const Reducer& reducer, const RowReader<T>& rows, int64_t first, int64_t last,
                      const Sink& sink) {
  using A = typename Reducer::Accumulator;
  const auto for_each_lane = [&](const auto& body) {
#pragma GCC unroll 8
    for (int k = 0; k < kVectors; ++k) {
      const int64_t column =
          2 * k < kVectors ? k * kLanes : std::min<int64_t>(k * kLanes, rows.width - kLanes);
#pragma omp simd
      for (int j = 0; j < kLanes; ++j) body(k, j, column + j);
    }
  };
  A totals[kVectors][kLanes];
  const auto add = [&](const T* row) {
    for_each_lane([&](int k, int j, int64_t column) {
      totals[k][j] = reducer.Combine(totals[k][j], reducer.Lift(Load<A>(row, column)));
    });
  };
  for_each_lane([&](int k, int j, int64_t /*column*/) { totals[k][j] = reducer.Identity(); });
  if (rows.ids == nullptr) {
    for (int64_t row = first; row < last; ++row) add(rows.Row(row));
  } else {
    for (int64_t row = first; row < last; ++row) {
      if (kLanes > 1) PrefetchRow(rows, row, 0, kVectors * kLanes * sizeof(T));
      add(rows.Row(row));
    }
  }
  sink([&](const auto& take) {
    for_each_lane([&](int k, int j, int64_t column) { take(column, totals[k][j]); });
  });
}

inline constexpr int64_t kColumnBlock = 2048;

// One block of the columns of wider rows, whose totals stay in the cache.
template <typename T, typename Reducer, typename Sink>
void ReduceWideRows(const Reducer& reducer, const RowReader<T>& rows, int64_t first, int64_t last,
                    int64_t first_column, const Sink& sink) {
  using A = typename Reducer::Accumulator;
  const int64_t columns = std::min(kColumnBlock, rows.width - first_column);
  alignas(64) A totals[kColumnBlock];
  const auto row_at = [&](int64_t row) {
    if (rows.ids != nullptr)
      PrefetchRow(rows, row, first_column, std::min<int64_t>(columns * sizeof(T), 1024));
    return rows.Row(row) + first_column;
  };
  const auto add = [&](const auto*... group) {
#pragma omp simd
    for (int64_t j = 0; j < columns; ++j) {
      A total = totals[j];
      ((total = reducer.Combine(total, reducer.Lift(Load<A>(group, j)))), ...);
      totals[j] = total;
    }
  };
#pragma omp simd
  for (int64_t j = 0; j < columns; ++j) totals[j] = reducer.Identity();
  for (; first + 4 <= last; first += 4)
    add(row_at(first), row_at(first + 1), row_at(first + 2), row_at(first + 3));
  for (; first < last; ++first) add(row_at(first));
  sink([&](const auto& take) {
#pragma omp simd
    for (int64_t j = 0; j < columns; ++j) take(first_column + j, totals[j]);
  });
}

}  // namespace loden::cpu

#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/framework/patterns/rank.h"
#include "loden/framework/patterns/reducers.h"
#include "loden/framework/patterns/rows.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {

// A running float32 total of this many terms still has the digits that results promise.
inline constexpr int64_t kShortSum = 128;
inline constexpr int64_t kSummedColumns = 256;

// Rows lie anywhere, so the processor cannot see them coming.
template <typename T>
void PrefetchRow(const T* row, int64_t width) {
  const int64_t bytes = std::min<int64_t>(width * sizeof(T), 1024);
  for (int64_t line = 0; line < bytes; line += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(row) + line);
}

// The totals of `columns` columns of some picked rows.
template <typename T, typename A>
void SumShort(const T* data, int64_t stride, std::span<const int64_t> rows, int64_t columns,
              A* __restrict totals) {
  for (int64_t j = 0; j < columns; ++j) totals[j] = Load<A>(data + rows[0] * stride, j);
  for (const int64_t row : rows.subspan(1)) {
    for (int64_t j = 0; j < columns; ++j)
      totals[j] = Plus()(totals[j], Load<A>(data + row * stride, j));
  }
}

template <typename T, typename A>
[[gnu::noinline]] void SumInHalves(const T* data, int64_t stride, std::span<const int64_t> rows,
                                   int64_t columns, A* totals) {
  if (std::ssize(rows) <= kShortSum)
    return RunVectorized([=](auto /*bytes*/) { SumShort(data, stride, rows, columns, totals); });
  alignas(64) A later[kSummedColumns];
  SumInHalves(data, stride, rows.first(rows.size() / 2), columns, totals);
  SumInHalves(data, stride, rows.subspan(rows.size() / 2), columns, later);
  std::transform(totals, totals + columns, later, totals, Plus());
}

// IndexGroups, as the loop sees them.
struct Groups {
  std::span<const int64_t> distinct;
  const int64_t* offsets;
  std::span<const int64_t> order;
};

template <typename Apply, typename T>
void UpdateGroups(const Apply apply, const Groups groups, const RowReader<T> rows, int64_t first,
                  int64_t last) {
  using A = ComputeType<T>;
  constexpr size_t kAhead = 8;
  for (int64_t group = first; group < last; ++group) {
    const size_t begin = groups.offsets[group];
    const auto members = groups.order.subspan(begin, groups.offsets[group + 1] - begin);
    const int64_t id = groups.distinct[group];
    if (rows.width == 1 && std::ssize(members) <= kShortSum) {
      A total = 0;
      for (const int64_t row : members) total = Plus()(total, Load<A>(rows.data, row));
      apply(id, 0, total);
      continue;
    }
    for (size_t i = begin + kAhead;
         i < std::min(begin + kAhead + std::min(members.size(), kAhead), groups.order.size()); ++i)
      PrefetchRow(rows.data + groups.order[i] * rows.stride, rows.width);
    for (int64_t column = 0; column < rows.width; column += kSummedColumns) {
      const int64_t columns = std::min(kSummedColumns, rows.width - column);
      alignas(64) A totals[kSummedColumns];
      if (std::ssize(members) <= kShortSum) {
        SumShort(rows.data + column, rows.stride, members, columns, totals);
      } else {
        SumInHalves(rows.data + column, rows.stride, members, columns, totals);
      }
      LODEN_INDEPENDENT_ITERATIONS
      for (int64_t j = 0; j < columns; ++j) apply(id, column + j, totals[j]);
    }
  }
}

template <typename Apply, typename T>
void UpdateRows(const Context& ctx, const Apply& apply, std::span<const int64_t> ids, int64_t limit,
                const RowReader<T>& rows) {
  const IndexGroups held = GroupIndices(ctx, ids, limit);
  const Groups groups{held.distinct.HostRead<int64_t>(), held.offsets.Read<int64_t>(ctx),
                      held.order.HostRead<int64_t>()};
  const Segments segments{groups.offsets, std::ssize(groups.distinct), rows.count};
  // A task does the groups that begin among its rows.
  RunRanges(ctx, rows.count, rows.width + 16, [&](int64_t first, int64_t last) {
    RunVectorized([&](auto /*bytes*/) {
      UpdateGroups(apply, groups, rows, segments.FirstReaching(first, 0),
                   segments.FirstReaching(last, 0));
    });
  });
}

// Adds each row, times `scale`, to the target's row at its index, in order and without grouping.
// For float, int32_t and int64_t.
template <typename T>
void AddRowsInOrder(const Context& ctx, const int64_t* ids, int64_t limit, const RowReader<T>& rows,
                    T scale, T* target);

}  // namespace loden::cpu

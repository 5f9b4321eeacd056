#pragma once

// The indices are sorted, and each run of equal ones is summed as a segment. The host never learns
// how many runs there are: each sorted position has a segment, which is empty unless a run begins
// there.

#include <cstdint>
#include <tuple>
#include <utility>

#include "loden/framework/patterns/device/reduce.h"
#include "loden/framework/patterns/map_results.h"
#include "loden/framework/patterns/rank.h"
#include "loden/framework/patterns/reducers.h"

namespace loden::device {

// Applies an update to one element of each target.
template <typename Update, typename... Held>
struct Updater {
  template <typename A>
  LODEN_HOST_DEVICE void operator()(int64_t row, int64_t column, A total) const {
    Apply(row * width + column, total, std::index_sequence_for<Held...>());
  }

  template <typename A, size_t... k>
  LODEN_HOST_DEVICE void Apply(int64_t i, A total, std::index_sequence<k...> /*targets*/) const {
    internal::StoreResults(
        update(total, Load<ComputeType<Held>>(static_cast<Held*>(targets[k]), i)...), i,
        static_cast<Held*>(targets[k])...);
  }

  Update update;
  int64_t width;
  void* targets[sizeof...(Held)];
};

template <typename Update, typename... Held>
Updater<Update, Held...> MakeUpdater(const Update& update, int64_t width, Held*... targets) {
  return {update, width, {targets...}};
}

// A thread a sorted position: it finds the first run that begins there or later.
struct FindRunThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    int64_t low = i;
    for (int64_t high = i == 0 ? 0 : count; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      if (ids[order[middle]] == ids[order[i - 1]]) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    offsets[i] = low;
  }

  const int64_t* ids;
  const int64_t* order;
  int64_t count;
  int64_t* offsets;
};

// A thread a sorted position and column.
template <typename Apply, typename A>
struct UpdateThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t position = i / apply.width;
    const int64_t id = runs.ids[runs.order[position]];
    if (runs.offsets[position] < runs.offsets[position + 1] && id >= 0 && id < limit)
      apply(id, i % apply.width, totals[i]);
  }

  Apply apply;
  FindRunThread runs;
  int64_t limit;
  const A* totals;
};

inline namespace LODEN_BUILD_KIND {

template <typename Apply, typename T>
void UpdateRows(Launch& launch, const Apply& apply, const DenseTensor& ids, int64_t limit,
                RowReader<T> rows) {
  using A = ComputeType<T>;
  const Context& ctx = launch.context();
  const int64_t count = rows.count;
  const DenseTensor order =
      RankKeys(ctx, ids.Reshape({count}).Reinterpret(DataType::kUInt64), count);
  const FindRunThread runs{launch.Read<int64_t>(ids), launch.Read<int64_t>(order), count,
                           launch.Scratch<int64_t>({count + 1})};
  RunThreads(launch, count + 1, runs);
  rows.ids = runs.order;
  A* totals = launch.Scratch<A>({count, rows.width});
  ReduceSegments(launch, SumOf<A>(), rows, Segments{runs.offsets, count, count}, totals);
  RunThreads(launch, count * rows.width, UpdateThread<Apply, A>{apply, runs, limit, totals});
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device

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

// Applies an update to elements of each target.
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

  template <typename A, int kCount>
  LODEN_HOST_DEVICE void operator()(int64_t row, int64_t column,
                                    const Pack<A, kCount>& totals) const {
    constexpr int kAtOnce = kCount < kPackOf<Held...> ? kCount : kPackOf<Held...>;
    LODEN_UNROLL
    for (int done = 0; done < kCount; done += kAtOnce) {
      [&]<size_t... k>(std::index_sequence<k...>) {
        ApplyToPack<kAtOnce>(totals.at + done,
                             static_cast<Held*>(targets[k]) + row * width + column + done...);
      }(std::index_sequence_for<Held...>());
    }
  }

  template <int kCount, typename A>
  LODEN_HOST_DEVICE void ApplyToPack(const A* totals, Held*... data) const {
    [&](Pack<Held, kCount>... packs) {
      LODEN_UNROLL
      for (int i = 0; i < kCount; ++i) {
        internal::StoreResults(update(totals[i], Load<ComputeType<Held>>(packs.at, i)...), i,
                               packs.at...);
      }
      (packs.Store(data), ...);
    }(Pack<Held, kCount>::Load(data, Pack<Held, kCount>::IsAligned(data))...);
  }

  Update update;
  int64_t width;
  void* targets[sizeof...(Held)];
};

template <typename Update, typename... Held>
Updater<Update, Held...> MakeUpdater(const Update& update, int64_t width, Held*... targets) {
  return {update, width, {targets...}};
}

// The ids in order. All that are out of range count as `limit`.
struct SortedIds {
  LODEN_HOST_DEVICE int64_t operator[](int64_t position) const {
    return static_cast<int64_t>(Min<uint64_t>(ids[order[position]], limit));
  }

  const int64_t* ids;
  const int64_t* order;
  int64_t limit;
};

// A thread a sorted position: it finds the first run that begins there or later.
struct FindRunThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    int64_t last = i - 1;  // Known to be in the run before.
    int64_t next = i;
    if (i > 0) {
      const int64_t id = sorted[last];
      for (int64_t step = 1; next < count && sorted[next] == id; next += step *= 2) last = next;
      for (next = Min(next, count); next - last > 1;) {
        const int64_t middle = (last + next) >> 1;
        (sorted[middle] == id ? last : next) = middle;
      }
    }
    offsets[i] = next;
  }

  SortedIds sorted;
  int64_t count;
  int64_t* offsets;
};

template <typename Apply>
struct UpdateSink {
  static constexpr bool kSkipsEmpty = true;

  LODEN_HOST_DEVICE void operator()(int64_t position, int64_t column, const auto& totals) const {
    const int64_t id = sorted[position];
    if (id < sorted.limit) apply(id, column, totals);
  }

  Apply apply;
  SortedIds sorted;
};

inline namespace LODEN_BUILD_KIND {

template <typename Apply, typename T>
void UpdateRows(Launch& launch, const Apply& apply, const DenseTensor& ids, int64_t limit,
                RowReader<T> rows) {
  const int64_t count = rows.count;
  const DenseTensor order =
      RankKeys(launch.context(), ids.Reshape({count}).Reinterpret(DataType::kUInt64), count, limit);
  const SortedIds sorted{launch.Read<int64_t>(ids), launch.Read<int64_t>(order), limit};
  auto* offsets = launch.Scratch<int64_t>({count + 1});
  RunThreads(launch, count + 1, FindRunThread{sorted, count, offsets});
  rows.ids = sorted.order;
  ReduceSegments(launch, SumOf<ComputeType<T>>(), rows, Segments{offsets, count, count},
                 UpdateSink<Apply>{apply, sorted});
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device

#pragma once

#include <algorithm>
#include <cstdint>

#include "loden/core/arithmetic.h"
#include "loden/framework/patterns/cpu/reduce_loops.h"
#include "loden/framework/patterns/cpu/segment_tasks.h"
#include "loden/framework/patterns/reducers.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {

// Does the tasks that RunSegmentTasks hands out.
template <typename T, typename Out, typename Reducer>
class SegmentReduction {
 public:
  SegmentReduction(const Reducer& reducer, const RowReader<T>& rows, const Segments& segments,
                   Out* out)
      : reducer_(reducer),
        rows_(rows),
        segments_(segments),
        out_(out),
        shape_{rows.count, rows.width,
               rows.width == 1 && rows.stride == 1 && rows.ids == nullptr && !KnowsRows<Reducer>,
               rows.ids != nullptr} {}

  void Run(const Context& ctx) const {
    RunSegmentTasks(
        ctx, segments_, shape_, kDataTypeOf<A>, [this](const SegmentTask& task) { Do(task); },
        [this](int64_t segment, void* totals) { Conclude(segment, static_cast<A*>(totals)); });
  }

 private:
  using A = typename Reducer::Accumulator;

  void Do(const SegmentTask& task) const {
    RunVectorized([&](auto bytes) {
      constexpr int kBytes = decltype(bytes)::value;
      // Copies, which the stores cannot alias. Only AVX-512 has 32 registers.
      SegmentReduction(*this).template DoWith<kBytes / sizeof(A), kBytes == 64 ? 15 : 7>(
          SegmentTask(task));
    });
  }

  template <int kLanes, int kWhole>
  void DoWith(const SegmentTask& task) const {
    if (!shape_.adjacent) return DoColumns<kLanes, kWhole>(task);
    DoElements(task, [&](int64_t first, int64_t last) {
      return ReduceRun<kLanes>(reducer_, rows_.data + first, last - first);
    });
  }

  // `reduce(item, first row, last row)` for each of a task's items that has work for it.
  template <typename Reduce>
  void ForEachItem(const SegmentTask& task, const Reduce& reduce) const {
    const auto longest = static_cast<uint64_t>(shape_.chunk_rows());
    for (int64_t item = task.first; item < task.last; ++item) {
      const int64_t first = task.firsts[item - task.first];
      const int64_t last = task.lasts[item - task.first];
      if (static_cast<uint64_t>(last - first - 1) < longest) [[likely]] {
        reduce(item, first, last);
      } else if (first == last) {
        Out* out = out_ + item * rows_.width;
        FillColumns(out + task.first_column, out + task.last_column,
                    Convert<Out>(reducer_.empty_value));
      }
    }
  }

  [[gnu::noinline]] static void FillColumns(Out* first, Out* last, Out value) {
    std::fill(first, last, value);
  }

  // For rows of one element.
  template <typename Total>
  void DoElements(const SegmentTask& task, const Total& total_of) const {
    ForEachItem(task, [&](int64_t item, int64_t first, int64_t last) {
      const A total = total_of(first, last);
      if (task.totals != nullptr) {
        static_cast<A*>(task.totals)[item] = total;
      } else {
        Store(out_, item, reducer_.Finish(total, reducer_.Weight(last - first)));
      }
    });
  }

  template <bool kHasIds>
  void DoColumn(const SegmentTask& task) const {
    DoElements(task, [&](int64_t first, int64_t last) {
      A total = reducer_.Identity();
      ForEachRow<kHasIds>(
          rows_, first, last, 0, 0, [&](int64_t number, const T* row, const T* /*soon*/) {
            total = reducer_.Combine(total, ForRow(reducer_, number).Lift(Load<A>(row, 0)));
            KeepLoopSimple();
          });
      return total;
    });
  }

  // Takes the widest vectors that fit in a row.
  template <int kLanes, int kWhole>
  void DoColumns(const SegmentTask& task) const {
    if constexpr (kLanes == 1) {
      rows_.ids == nullptr ? DoColumn<false>(task) : DoColumn<true>(task);
    } else if (rows_.width < kLanes) {
      DoColumns<kLanes / 2, 1>(task);
    } else if constexpr (kWhole == 1) {
      DoPass<kLanes, 1>(task, 0, rows_.width);
    } else {
      DoFullVectors<kLanes, 0, kWhole>(task);
    }
  }

  template <int kLanes, int kWhole, int kMaxWhole>
  void DoFullVectors(const SegmentTask& task) const {
    if constexpr (kWhole > kMaxExactWhole) {
      DoPasses<kLanes, kMaxWhole>(task);
    } else if (rows_.width <= (kWhole + 1) * kLanes) {
      DoPass<kLanes, kWhole>(task, 0, kWhole == 0 ? kLanes : rows_.width);
    } else {
      DoFullVectors<kLanes, kWhole + 1, kMaxWhole>(task);
    }
  }

  // Each pass over the task's rows totals as many columns as the registers hold.
  template <int kLanes, int kWhole>
  void DoPasses(SegmentTask pass) const {
    constexpr int64_t kMaxColumns = ColumnTotals<Reducer, kLanes, kWhole>::kMaxColumns;
    const int64_t end = pass.last_column;
    for (int64_t next = pass.first_column; next < end; next += kMaxColumns) {
      pass.first_column = std::min(next, end - kLanes);
      pass.last_column = std::min(next + kMaxColumns, end);
      DoPass<kLanes, kWhole>(pass, pass.first_column, pass.last_column - pass.first_column);
    }
  }

  template <int kLanes, int kWhole>
  void DoPass(const SegmentTask& task, int64_t column, int64_t columns) const {
    // A picked row that is not whole cache lines can end in a line that no vector starts in.
    const bool ragged_end =
        kWhole > kMaxExactWhole ? rows_.stride * sizeof(T) % 64 != 0 : kWhole > 0;
    const bool in_main_memory =
        kWhole > kMaxExactWhole && rows_.height * rows_.width * sizeof(T) > size_t{24} << 20;
    const auto run = [&](auto has_ids) {
      const int64_t lookahead = in_main_memory ? 32 : has_ids ? 16 : 24;
      ForEachItem(task, [&](int64_t item, int64_t first, int64_t last) {
        ColumnTotals<Reducer, kLanes, kWhole> totals(reducer_, columns);
        int64_t next = first;
        if constexpr (!has_ids && kWhole <= 1 && !KnowsRows<Reducer>) {
          for (; last - next > 4; next += 4)
            totals.AddFour(reducer_, rows_.data + next * rows_.stride, rows_.stride);
        }
        ForEachRow<has_ids>(
            rows_, next, last, column, lookahead, [&](int64_t number, const T* row, const T* soon) {
              // The processor follows narrow rows that come in order by itself.
              totals.template Add<has_ids || (kWhole > 1)>(ForRow(reducer_, number), row, soon);
              if (has_ids && ragged_end) __builtin_prefetch(soon + columns - 1);
            });
        const int64_t position = item * rows_.width + column;
        if (task.totals != nullptr) [[unlikely]] {
          A* kept = static_cast<A*>(task.totals) + position;
          return totals.ForEach([&](const auto& total, int64_t at) { total.Store(kept + at); });
        }
        const auto finish = [reducer = reducer_, weight = reducer_.Weight(last - first)](A total) {
          return reducer.Finish(total, weight);
        };
        totals.ForEach(
            [&](const auto& total, int64_t at) { total.Map(finish).Store(out_ + position + at); });
      });
    };
    rows_.ids == nullptr ? run(std::false_type()) : run(std::true_type());
  }

  // Combines a long segment's chunks. They are a small part of the work, so baseline code will do.
  void Conclude(int64_t segment, A* totals) const {
    const int64_t count = segments_.end(segment) - segments_.begin(segment);
    const int64_t chunks = CeilDiv(count, shape_.chunk_rows());
    const int64_t width = rows_.width;
    for (int64_t step = 1; step < chunks; step *= 2) {
      for (int64_t chunk = 0; chunk + step < chunks; chunk += 2 * step) {
        A* earlier = totals + chunk * width;
#pragma omp simd
        for (int64_t j = 0; j < width; ++j)
          earlier[j] = reducer_.Combine(earlier[j], earlier[step * width + j]);
      }
    }
    const auto weight = reducer_.Weight(count);
    for (int64_t j = 0; j < width; ++j)
      Store(out_, segment * width + j, reducer_.Finish(totals[j], weight));
  }

  Reducer reducer_;
  RowReader<T> rows_;
  Segments segments_;
  Out* out_;
  RowShape shape_;
};

}  // namespace loden::cpu

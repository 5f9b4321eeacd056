#pragma once

// Work is divided by rows, not by segments. A long segment is cut into chunks that any thread can
// take, and their totals are combined in pairs, which also keeps long sums accurate. The cuts
// depend on the segment's length alone.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/cpu/reduce_loops.h"
#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/framework/patterns/segments.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden::cpu {

struct RowRange {
  int64_t first;
  int64_t last;
};

template <typename T, typename Out, typename Reducer>
class SegmentReduction {
 public:
  SegmentReduction(const Reducer& reducer, const RowReader<T>& rows, const Segments& segments,
                   Out* out)
      : reducer_(reducer),
        rows_(rows),
        segments_(segments),
        out_(out),
        adjacent_(rows.width == 1 && rows.stride == 1 && rows.ids == nullptr),
        chunk_rows_(adjacent_ ? 4096 : 256) {}

  void Run(const Context& ctx) const {
    if (segments_.offsets != nullptr || segments_.max_length <= chunk_rows_)
      ReduceShortSegments(ctx);
    if (segments_.max_length > chunk_rows_) ReduceLongSegments(ctx);
  }

 private:
  using A = typename Reducer::Accumulator;

  // Items [first, last) in one block of columns. They are segments, whose results go to the output,
  // or else chunks, whose totals are kept.
  struct Task {
    int64_t first;
    int64_t last;
    int64_t first_column;
    const RowRange* chunks = nullptr;
    A* totals = nullptr;
  };

  int64_t column_blocks() const { return CeilDiv(rows_.width, kColumnBlock); }
  // However narrow a row is, it costs a few cycles, unless its neighbours share a vector.
  int64_t row_cost() const {
    return adjacent_ ? 1 : std::clamp<int64_t>(rows_.width, 8, kColumnBlock);
  }

  void ReduceShortSegments(const Context& ctx) const {
    // A segment costs as much as a few rows, even if it is empty.
    const int64_t weight = adjacent_ ? 32 : 2;
    const int64_t work = rows_.count + weight * segments_.count;
    if (rows_.width <= kColumnBlock && work * row_cost() <= 2 * kTaskElements)
      return Do({0, segments_.count, 0});
    const int64_t grain = 2 * kTaskElements / row_cost();
    const int64_t blocks = column_blocks();
    RunTasks(ctx, CeilDiv(work, grain) * blocks, [&](int64_t task) {
      const int64_t goal = task / blocks * grain;
      Do({segments_.FirstReaching(goal, weight), segments_.FirstReaching(goal + grain, weight),
          task % blocks * kColumnBlock});
    });
  }

  void ReduceLongSegments(const Context& ctx) const {
    struct Long {
      int64_t segment;
      int64_t first_chunk;
    };
    std::vector<Long> longs;
    std::vector<RowRange> chunks;
    for (int64_t segment = 0; segment < segments_.count; ++segment) {
      const int64_t end = segments_.end(segment);
      if (end - segments_.begin(segment) <= chunk_rows_) continue;
      longs.push_back({segment, std::ssize(chunks)});
      for (int64_t row = segments_.begin(segment); row < end; row += chunk_rows_) {
        chunks.push_back({row, std::min(end, row + chunk_rows_)});
      }
    }
    const DenseTensor scratch = Empty(ctx, {std::ssize(chunks), rows_.width}, kDataTypeOf<A>);
    A* totals = scratch.Write<A>(ctx);

    const int64_t grain = CeilDiv(2 * kTaskElements, chunk_rows_ * row_cost());
    const int64_t blocks = column_blocks();
    RunTasks(ctx, CeilDiv(std::ssize(chunks), grain) * blocks, [&](int64_t task) {
      const int64_t first = task / blocks * grain;
      Do({first, std::min(first + grain, std::ssize(chunks)), task % blocks * kColumnBlock,
          chunks.data(), totals});
    });
    RunRanges(ctx, std::ssize(longs), scratch.numel() / std::ssize(longs),
              [&](int64_t first, int64_t last) {
                for (int64_t i = first; i < last; ++i)
                  Conclude(longs[i].segment, totals + longs[i].first_chunk * rows_.width);
              });
  }

  void Conclude(int64_t segment, A* totals) const {
    RunVectorized([&, reducer = reducer_, width = rows_.width](auto /*bytes*/) {
      const int64_t count = segments_.end(segment) - segments_.begin(segment);
      const int64_t chunks = CeilDiv(count, chunk_rows_);
      for (int64_t step = 1; step < chunks; step *= 2) {
        for (int64_t chunk = 0; chunk + step < chunks; chunk += 2 * step) {
          A* earlier = totals + chunk * width;
#pragma omp simd
          for (int64_t j = 0; j < width; ++j)
            earlier[j] = reducer.Combine(earlier[j], earlier[step * width + j]);
        }
      }
      Out* out = out_ + segment * width;
#pragma omp simd
      for (int64_t j = 0; j < width; ++j) Store(out, j, reducer.Finish(totals[j], count));
    });
  }

  // `reduce(first row, last row, sink)` for each of a task's items.
  template <typename Reduce>
  void ForEachItem(const Task& task, const Reduce& reduce) const {
    for (int64_t item = task.first; item < task.last; ++item) {
      const auto [first, last] = task.chunks != nullptr
                                     ? task.chunks[item]
                                     : RowRange{segments_.begin(item), segments_.end(item)};
      if (last - first > chunk_rows_) continue;
      reduce(first, last, [&, count = last - first](const auto& for_each_total) {
        if (task.totals != nullptr) {
          A* totals = task.totals + item * rows_.width;
          for_each_total([&](int64_t column, A total) { totals[column] = total; });
        } else {
          Out* out = out_ + item * rows_.width;
          for_each_total(
              [&](int64_t column, A total) { Store(out, column, reducer_.Finish(total, count)); });
        }
      });
    }
  }

  // Takes the fewest vectors, of the most lanes, that cover a row.
  template <int kLanes, int kVectors>
  void DoNarrow(const Task& task) const {
    if constexpr (kVectors > 2) {
      if (2 * rows_.width <= kVectors * kLanes) return DoNarrow<kLanes, kVectors / 2>(task);
    } else if constexpr (kVectors == 2) {
      if (rows_.width < kLanes) return DoNarrow<kLanes / 2, kLanes == 2 ? 1 : 2>(task);
    }
    ForEachItem(task, [&](int64_t first, int64_t last, const auto& sink) {
      ReduceNarrowRows<kLanes, kVectors>(reducer_, rows_, first, last, sink);
    });
  }

  template <int kLanes>
  void DoWith(const Task& task) const {
    constexpr int kMaxVectors = 8;
    if (adjacent_) {
      ForEachItem(task, [&](int64_t first, int64_t last, const auto& sink) {
        const A total = ReduceRun<kLanes>(reducer_, rows_.data + first, last - first);
        sink([&](const auto& take) { take(0, total); });
      });
    } else if (rows_.width > kMaxVectors * kLanes) {
      ForEachItem(task, [&](int64_t first, int64_t last, const auto& sink) {
        ReduceWideRows(reducer_, rows_, first, last, task.first_column, sink);
      });
    } else {
      DoNarrow<kLanes, kMaxVectors>(task);
    }
  }

  void Do(const Task& task) const {
    RunVectorized([&](auto bytes) {
      // Copies, which the stores cannot alias.
      SegmentReduction(*this).template DoWith<decltype(bytes)::value / sizeof(A)>(Task(task));
    });
  }

  Reducer reducer_;
  RowReader<T> rows_;
  Segments segments_;
  Out* out_;
  bool adjacent_;  // Rows are single elements, side by side.
  int64_t chunk_rows_;
};

}  // namespace loden::cpu

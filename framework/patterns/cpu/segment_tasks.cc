#include "loden/framework/patterns/cpu/segment_tasks.h"

#include <array>
#include <optional>
#include <vector>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/cpu/tasks.h"

namespace loden::cpu {
namespace {

// Costs are in elements read.
constexpr int64_t kTaskCost = 3 * kTaskElements;
constexpr int64_t kColumnBlock = 2048;
constexpr int64_t kOnePassColumns = 256;

// However narrow a row is, it takes a cycle or two, unless its neighbours share a vector.
int64_t RowCost(const RowShape& rows) {
  if (rows.adjacent) return 2;
  return std::clamp<int64_t>(rows.width, 24, kColumnBlock) + (rows.picked ? 16 : 0);
}

// What a segment costs besides its rows, in rows.
int64_t SegmentWeight(const RowShape& rows) { return rows.adjacent ? 24 : 2; }

int64_t Work(const Segments& segments, const RowShape& rows) {
  return rows.count + SegmentWeight(rows) * segments.count;
}

// No result depends on this, so it can suit the pool: enough to even out the threads' loads, and no
// more, since finding a stretch takes two searches.
int64_t CountStretches(int64_t work, const RowShape& rows, int threads) {
  if (IsSmall(work, RowCost(rows), kTaskCost)) return 1;
  const int64_t most = work / (kTaskCost / RowCost(rows));
  if (rows.width > kOnePassColumns) return most;  // Its passes should find their pages still open.
  return std::min<int64_t>(most, threads == 1 ? 1 : 8 * threads);
}

// The long segments' chunks.
struct Chunks {
  struct Long {
    int64_t segment;
    int64_t first_chunk;
  };

  Chunks(const Segments& segments, int64_t chunk_rows) {
    // No long segment fits between two probes.
    const int64_t rows = segments.begin(segments.count);
    for (int64_t probe = 0; probe < rows;) {
      const int64_t segment = segments.Holding(probe);
      const int64_t end = segments.end(segment);
      probe = std::max(probe + chunk_rows, end);
      if (end - segments.begin(segment) <= chunk_rows) continue;
      longs.push_back({segment, size()});
      for (int64_t row = segments.begin(segment); row < end; row += chunk_rows) {
        firsts.push_back(row);
        lasts.push_back(std::min(end, row + chunk_rows));
      }
    }
  }

  int64_t size() const { return std::ssize(firsts); }

  std::vector<Long> longs;
  std::vector<int64_t> firsts;
  std::vector<int64_t> lasts;
};

// The segments of a task whose rows are still to be filled in.
void RunShort(const Segments& segments, SegmentTask task,
              FunctionRef<void(const SegmentTask&)> run) {
  if (segments.offsets != nullptr) {
    task.firsts = segments.offsets + task.first;
    task.lasts = task.firsts + 1;
    return run(task);
  }
  constexpr int64_t kBatch = 256;
  std::array<int64_t, kBatch + 1> offsets;
  task.firsts = offsets.data();
  task.lasts = offsets.data() + 1;
  for (const int64_t end = task.last; task.first < end; task.first = task.last) {
    task.last = std::min(end, task.first + kBatch);
    for (int64_t i = task.first; i <= task.last; ++i)
      offsets[i - task.first] = i * segments.max_length;
    run(task);
  }
}

// A task is a stretch of rows. It does the short segments and the chunks that begin in it.
[[gnu::noinline]] void RunStretches(const Context& ctx, const Segments& segments,
                                    const RowShape& rows, DataType total_type,
                                    FunctionRef<void(const SegmentTask&)> run,
                                    FunctionRef<void(int64_t, void*)> conclude) {
  const int64_t weight = SegmentWeight(rows);
  const int64_t work = Work(segments, rows);
  const bool any_long = segments.max_length > rows.chunk_rows();
  std::optional<Chunks> chunks;
  std::optional<DenseTensor> scratch;
  std::byte* totals = nullptr;
  if (any_long) {
    chunks.emplace(segments, rows.chunk_rows());
    scratch.emplace(ctx, Shape{chunks->size(), rows.width}, total_type);
    totals = static_cast<std::byte*>(scratch->WriteBytes(ctx.stream()));
  }
  const int64_t blocks = std::max<int64_t>(rows.width / kColumnBlock, 1);
  const int64_t stretches = CountStretches(work, rows, ctx.thread_pool().size());
  const int64_t grain = CeilDiv(work, stretches);
  RunTasks(ctx, stretches * blocks, [&](int64_t index) {
    const int64_t block = index % blocks;
    const int64_t goal = index / blocks * grain;
    SegmentTask task{.first = segments.FirstReaching(goal, weight),
                     .last = segments.FirstReaching(goal + grain, weight),
                     .first_column = block * kColumnBlock,
                     .last_column = block + 1 == blocks ? rows.width : (block + 1) * kColumnBlock};
    if (task.first < task.last) RunShort(segments, task, run);
    if (!any_long) return;
    // Rows before `segment` that lie past the goal belong to the segment before it.
    const auto first_chunk = [&](int64_t segment, int64_t at) {
      const int64_t row = std::min(segments.begin(segment), at - (segment - 1) * weight);
      return std::ranges::lower_bound(chunks->firsts, row) - chunks->firsts.begin();
    };
    task.first = first_chunk(task.first, goal);
    task.last = first_chunk(task.last, goal + grain);
    task.firsts = chunks->firsts.data() + task.first;
    task.lasts = chunks->lasts.data() + task.first;
    task.totals = totals;
    if (task.first < task.last) run(task);
  });
  if (!any_long) return;

  const int64_t longs = std::ssize(chunks->longs);
  RunRanges(ctx, longs, scratch->numel() / longs, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      conclude(chunks->longs[i].segment,
               totals + chunks->longs[i].first_chunk * rows.width * SizeOf(total_type));
    }
  });
}

}  // namespace

void RunSegmentTasks(const Context& ctx, const Segments& segments, const RowShape& rows,
                     DataType total_type, FunctionRef<void(const SegmentTask&)> run,
                     FunctionRef<void(int64_t, void*)> conclude) {
  if (segments.max_length <= rows.chunk_rows() && rows.width <= kColumnBlock &&
      IsSmall(Work(segments, rows), RowCost(rows), kTaskCost)) {
    return RunShort(
        segments,
        {.first = 0, .last = segments.count, .first_column = 0, .last_column = rows.width}, run);
  }
  RunStretches(ctx, segments, rows, total_type, run, conclude);
}

}  // namespace loden::cpu

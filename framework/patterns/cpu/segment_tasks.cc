#include "loden/framework/patterns/cpu/segment_tasks.h"

#include <optional>
#include <vector>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/cpu/tasks.h"

namespace loden::cpu {
namespace {

// Costs are in elements read.
constexpr int64_t kTaskCost = 2 * kTaskElements;
constexpr int64_t kColumnBlock = 2048;

// However narrow a row is, it takes a cycle or two, unless its neighbours share a vector.
int64_t RowCost(const RowShape& rows) {
  return rows.adjacent ? 1 : std::clamp<int64_t>(rows.width, 16, kColumnBlock);
}

// What a segment costs besides its rows, in rows.
int64_t SegmentWeight(const RowShape& rows) { return rows.adjacent ? 32 : 2; }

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
      const int64_t segment = segments.FirstReaching(probe + 1, 0) - 1;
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

}  // namespace

void RunSegmentTasks(const Context& ctx, const Segments& segments, const RowShape& rows,
                     DataType total_type, FunctionRef<void(const SegmentTask&)> run,
                     FunctionRef<void(int64_t, void*)> conclude) {
  const int64_t* ends = segments.offsets == nullptr ? nullptr : segments.offsets + 1;
  const int64_t weight = SegmentWeight(rows);
  const int64_t work = rows.count + weight * segments.count;
  const bool any_long = segments.max_length > rows.chunk_rows();
  if (!any_long && rows.width <= kColumnBlock && work <= 2 * kTaskCost &&
      work * RowCost(rows) <= 2 * kTaskCost) {
    return run({0, segments.count, 0, rows.width, segments.offsets, ends});
  }

  // A task is a stretch of rows. It does the short segments and the chunks that begin in it.
  std::optional<Chunks> chunks;
  std::optional<DenseTensor> scratch;
  std::byte* totals = nullptr;
  if (any_long) {
    chunks.emplace(segments, rows.chunk_rows());
    scratch.emplace(ctx, Shape{chunks->size(), rows.width}, total_type);
    totals = static_cast<std::byte*>(scratch->WriteBytes(ctx.stream()));
  }
  const int64_t blocks =
      std::max<int64_t>(rows.width / kColumnBlock, 1);  // The last takes the rest.
  const int64_t stretches = std::max<int64_t>(work / (kTaskCost / RowCost(rows)), 1);
  const int64_t grain = CeilDiv(work, stretches);
  RunTasks(ctx, stretches * blocks, [&](int64_t index) {
    const int64_t block = index % blocks;
    const int64_t goal = index / blocks * grain;
    SegmentTask task{segments.FirstReaching(goal, weight),
                     segments.FirstReaching(goal + grain, weight),
                     block * kColumnBlock,
                     block + 1 == blocks ? rows.width : (block + 1) * kColumnBlock,
                     segments.offsets,
                     ends};
    if (task.first < task.last) run(task);
    if (!any_long) return;
    // Rows before `segment` that lie past the goal belong to the segment before it.
    const auto first_chunk = [&](int64_t segment, int64_t at) {
      const int64_t row = std::min(segments.begin(segment), at - (segment - 1) * weight);
      return std::ranges::lower_bound(chunks->firsts, row) - chunks->firsts.begin();
    };
    task = {first_chunk(task.first, goal),
            first_chunk(task.last, goal + grain),
            task.first_column,
            task.last_column,
            chunks->firsts.data(),
            chunks->lasts.data(),
            totals};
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

}  // namespace loden::cpu

#include "loden/framework/patterns/stretches.h"

#include <algorithm>
#include <vector>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/cpu/runs.h"
#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/framework/patterns/segments.h"

namespace loden {
namespace {

// Few enough that a stretch and its temporaries stay in the second-level cache.
constexpr int64_t kStretchElements = 2 * cpu::kTaskElements;

struct Cut {
  int64_t first;
  int64_t last;
};

LoD LevelOf(const Segments& segments, const Cut& cut) {
  LoD::Level level;
  std::ranges::transform(
      segments.offsets + cut.first, segments.offsets + cut.last + 1,
      level.HostOverwrite(cut.last - cut.first + 1).begin(),
      [base = segments.begin(cut.first)](int64_t offset) { return offset - base; });
  return LoD().WithLastLevel(level);
}

}  // namespace

DenseTensor InStretches(const Context& ctx, const LoD& lod, int64_t width, RowFor rows,
                        const Shape& shape, DataType dtype,
                        FunctionRef<DenseTensor(const Stretch&, Out)> steps) {
  if (!ctx.place().is_cpu() || cpu::IsSmall(lod.row_count(), width))
    return steps(Stretch(lod, 0, 0), {});
  const Segments segments{lod.offsets().data(), lod.sequence_count(), lod.max_length()};
  const int64_t most_rows = std::max<int64_t>(kStretchElements / width, 1);
  std::vector<Cut> shorts;
  std::vector<Cut> longs;
  for (int64_t first = 0, last = 0; first < segments.count; first = last) {
    const int64_t goal = segments.begin(first) + most_rows;
    last = goal >= lod.row_count() ? segments.count : std::max(segments.Holding(goal), first + 1);
    (segments.begin(last) > goal + most_rows ? longs : shorts).push_back({first, last});
  }

  DenseTensor result = Empty(ctx, shape, dtype);
  auto* const data = static_cast<std::byte*>(result.WriteBytes(ctx.stream()));
  const int64_t row_bytes = shape.Product(1, shape.rank()) * SizeOf(dtype);
  const auto run = [&](const Cut& cut, bool streams) {
    const auto row_of = [&](int64_t at) {
      return rows == RowFor::kEachRow ? segments.begin(at) : at;
    };
    const LoD level = LevelOf(segments, cut);
    Shape part = shape;
    part.SetExtent(0, row_of(cut.last) - row_of(cut.first));
    std::byte* const target = data + row_of(cut.first) * row_bytes;
    // Each part has an Allocation of its own, since threads cannot share one that they write.
    const DenseTensor out =
        streams ? Empty(ctx, part, dtype)
                : DenseTensor(
                      Storage(WrapMemory(target, part[0] * row_bytes, Place(), ctx.stream(), {})),
                      dtype, part);
    Out(out).Deliver(ctx, steps(Stretch(level, cut.first, segments.begin(cut.first)), out));
    if (!streams) return;
    cpu::StreamBytes(target, static_cast<const std::byte*>(out.ReadBytes(ctx.stream())),
                     part[0] * row_bytes);
    cpu::FinishStreaming();
  };
  const bool streams = cpu::BypassesCache(shape[0] * row_bytes);
  cpu::RunTasks(ctx, std::ssize(shorts), [&](int64_t i) { run(shorts[i], streams); });
  for (const Cut& cut : longs) run(cut, false);
  return result;
}

}  // namespace loden

#include "loden/framework/patterns/cpu/map.h"

#include <algorithm>

#include "loden/framework/overlap.h"
#include "loden/framework/patterns/cpu/panel.h"
#include "loden/framework/patterns/cpu/runs.h"
#include "loden/framework/patterns/cpu/tasks.h"

namespace loden::cpu {

using internal::Planner;
using internal::Use;

void RunMap(const Context& ctx, const Shape& shape, std::span<const Use> uses, const LoD* lod,
            TileLoop loop) {
  const int64_t count = shape.numel();
  const auto is_plain = [&](const Use& use) {
    return !use.given && use.tensor->is_contiguous() && use.tensor->numel() == count &&
           use.tensor->dtype() == use.seen_as;
  };
  // For a small tensor, making a plan would be most of the work.
  const bool stays_here =
      count < kNeverShared || (IsSmall(count, 1) && ctx.thread_pool().size() == 1);
  if (lod == nullptr && stays_here && std::ranges::all_of(uses, is_plain)) {
    Tile tile;
    tile.rows = 1;
    tile.columns = count;
    for (size_t i = 0; i < uses.size(); ++i) {
      const DenseTensor& tensor = *uses[i].tensor;
      tile.Set(
          i, uses[i].written ? tensor.WriteBytes(ctx.stream()) : tensor.ReadBytes(ctx.stream()), 0);
    }
    return loop(tile);
  }
  Launch launch(ctx);
  Planner planner(launch, shape, uses, Planner::kAnyAxis, lod);
  MapTiles(ctx, planner.plan(), &loop);
}

void RunCopy(const Context& ctx, std::span<const Use, 2> uses) {
  const DenseTensor& to = *uses[0].tensor;
  const DenseTensor& from = *uses[1].tensor;
  if (to.is_contiguous() && from.is_contiguous() && to.shape() == from.shape() &&
      IsSmall(to.numel(), 1) && !MayOverlap(to, from)) {
    const void* source = from.ReadBytes(ctx.stream());
    return ConvertRun(to.WriteBytes(ctx.stream()), to.dtype(), source, from.dtype(), to.numel());
  }
  if (to.rank() == 2 && to.shape() == from.shape() && to.dtype() == from.dtype() &&
      to.numel() > 0 && to.numel() < kNeverShared && !MayOverlap(to, from)) {
    const auto panel = [](const DenseTensor& tensor, const void* data) {
      return Panel{static_cast<std::byte*>(const_cast<void*>(data)),
                   tensor.dtype(),
                   tensor.shape()[0],
                   tensor.shape()[1],
                   tensor.strides()[0],
                   tensor.strides()[1]};
    };
    const Panel source = panel(from, from.ReadBytes(ctx.stream()));
    return MovePanel(panel(to, to.WriteBytes(ctx.stream())), source, nullptr);
  }
  Launch launch(ctx);
  Planner planner(launch, to.shape(), uses);
  if (!planner.plan().operands[0].in_place) MapTiles(ctx, planner.plan(), nullptr);
}

}  // namespace loden::cpu

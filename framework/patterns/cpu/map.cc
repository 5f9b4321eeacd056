#include "loden/framework/patterns/cpu/map.h"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "loden/framework/patterns/cpu/runs.h"
#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/framework/patterns/cpu/tile_walker.h"

namespace loden::cpu {
namespace {

using internal::MapPlan;

constexpr int64_t kBlockRows = 64;
constexpr int64_t kBlockColumns = 256;

// Whether an input is adjacent along `axis`, while each step along the output's rows costs it a
// cache line.
bool IsTransposed(const MapPlan& plan, int input, int axis) {
  const MapPlan::Operand& operand = plan.operands[input];
  return operand.strides[axis] == 1 && SizeOf(operand.dtype) <= 8 &&
         std::abs(operand.strides[plan.rank - 1]) * SizeOf(operand.dtype) >= 64;
}

// An axis along which some input is transposed, or -1.
int FindTransposedAxis(const MapPlan& plan) {
  if (plan.numel == 0 || plan.extents[plan.rank - 1] < 8) return -1;
  for (int axis = 0; axis < plan.rank - 1; ++axis) {
    for (int input = 1; input < plan.operand_count; ++input) {
      if (plan.extents[axis] >= 4 && IsTransposed(plan, input, axis)) return axis;
    }
  }
  return -1;
}

// Cuts a plan into blocks along `axis` and the innermost axis, so that both the output and the
// transposed inputs are touched a whole cache line at a time.
class Blocks {
 public:
  Blocks(const MapPlan& plan, int axis) : plan_(plan), axis_(axis), inner_(plan.rank - 1) {}

  int64_t count() const {
    int64_t blocks = 1;
    for (int axis = 0; axis <= inner_; ++axis) blocks *= CeilDiv(plan_.extents[axis], Side(axis));
    return blocks;
  }
  int64_t elements_each() const {
    return std::min(kBlockRows, plan_.extents[axis_]) *
           std::min(kBlockColumns, plan_.extents[inner_]);
  }

  void Walk(const TileWork& work, int64_t first, int64_t last) const {
    // Rows a power of two apart would fight over a few sets of the cache.
    const int64_t pitch = std::min(kBlockColumns, plan_.extents[inner_]) + 16;
    const int64_t words = std::min(kBlockRows, plan_.extents[axis_]) * pitch;
    const auto buffers =
        std::make_unique_for_overwrite<uint64_t[]>(words * (plan_.operand_count - 1));
    for (int64_t index = first; index < last; ++index) {
      MapPlan block = At(index);
      for (int input = 1; input < plan_.operand_count; ++input) {
        if (!IsTransposed(plan_, input, axis_)) continue;
        MapPlan::Operand& operand = block.operands[input];
        void* buffer = &buffers[words * (input - 1)];
        TransposeBlock(buffer, pitch, operand.data, operand.strides[1], block.extents[0],
                       block.extents[1], SizeOf(operand.dtype));
        operand = {buffer, operand.dtype, {pitch, 1}};
      }
      WalkTiles(block, work, 0, block.numel);
    }
  }

 private:
  int64_t Side(int axis) const {
    return axis == inner_ ? kBlockColumns : axis == axis_ ? kBlockRows : 1;
  }

  // One block, as a plan of two axes.
  MapPlan At(int64_t index) const {
    MapPlan block = plan_;
    block.rank = 2;
    for (int axis = inner_; axis >= 0; --axis) {
      const int64_t across = CeilDiv(plan_.extents[axis], Side(axis));
      const int64_t start = index % across * Side(axis);
      index /= across;
      const int kept = axis == inner_ ? 1 : axis == axis_ ? 0 : -1;
      if (kept >= 0) block.extents[kept] = std::min(Side(axis), plan_.extents[axis] - start);
      for (int i = 0; i < plan_.operand_count; ++i) {
        MapPlan::Operand& operand = block.operands[i];
        const int64_t stride = plan_.operands[i].strides[axis];
        operand.data =
            static_cast<std::byte*>(operand.data) + start * stride * SizeOf(operand.dtype);
        if (kept >= 0) operand.strides[kept] = stride;
      }
    }
    block.numel = block.extents[0] * block.extents[1];
    return block;
  }

  const MapPlan& plan_;
  int axis_;
  int inner_;
};

}  // namespace

void RunMapPlan(const Context& ctx, const MapPlan& plan, DataType out_type, DataType in_type,
                FunctionRef<void(int64_t, void* const*)> run) {
  const TileWork work{out_type, in_type, run,
                      BypassesCache(plan.numel * SizeOf(plan.operands[0].dtype))};
  if (const int axis = FindTransposedAxis(plan); axis >= 0) {
    const Blocks blocks(plan, axis);
    return RunRanges(ctx, blocks.count(), blocks.elements_each(),
                     [&](int64_t first, int64_t last) { blocks.Walk(work, first, last); });
  }
  RunRanges(ctx, plan.numel, 1,
            [&](int64_t first, int64_t last) { WalkTiles(plan, work, first, last); });
}

}  // namespace loden::cpu

#include "loden/framework/patterns/map_plan.h"

#include <algorithm>
#include <cstdlib>

#include "loden/framework/copy.h"
#include "loden/framework/overlap.h"

namespace loden::internal {
namespace {

// The axes that have several elements, in the order that walks the output's memory.
Dims LoopOrder(const DenseTensor& out) {
  Dims order;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (out.shape()[axis] == 1) continue;
    int position = order.size();
    const auto stride = [&](int64_t of) { return std::abs(out.strides()[static_cast<int>(of)]); };
    while (position > 0 && stride(order[position - 1]) < stride(axis)) --position;
    order = order.With(position, axis);
  }
  return order;
}

}  // namespace

MapPlan PlanMap(Launch& launch, const DenseTensor& out,
                std::initializer_list<const DenseTensor*> inputs,
                std::vector<DenseTensor>& snapshots) {
  MapPlan plan;
  plan.numel = out.numel();
  plan.operand_count = 1;
  std::array<Dims, kMaxMapOperands> strides{out.strides()};
  for (const DenseTensor* input : inputs) {
    if (MayOverlap(out, *input) && !AreSameElements(out, *input)) {
      input = &snapshots.emplace_back(Clone(launch.context(), *input));
    }
    strides[plan.operand_count] = input->BroadcastStrides(out.shape());
    MapPlan::Operand& operand = plan.operands[plan.operand_count++];
    operand.data = const_cast<void*>(launch.ReadBytes(*input));
    operand.dtype = input->dtype();
  }
  plan.operands[0].data = launch.WriteBytes(out);
  plan.operands[0].dtype = out.dtype();

  plan.rank = 0;
  for (const int64_t index : LoopOrder(out)) {
    const auto axis = static_cast<int>(index);
    const int64_t extent = out.shape()[axis];
    bool joins = plan.rank > 0;
    for (int i = 0; joins && i < plan.operand_count; ++i) {
      joins = plan.operands[i].strides[plan.rank - 1] == strides[i][axis] * extent;
    }
    if (!joins) plan.extents[plan.rank++] = 1;
    plan.extents[plan.rank - 1] *= extent;
    for (int i = 0; i < plan.operand_count; ++i)
      plan.operands[i].strides[plan.rank - 1] = strides[i][axis];
  }
  if (plan.rank == 0) {
    plan.extents[plan.rank++] = 1;
    for (int i = 0; i < plan.operand_count; ++i) plan.operands[i].strides[0] = 1;
  }
  return plan;
}

}  // namespace loden::internal

#include "loden/framework/patterns/plan.h"

#include <algorithm>

#include "loden/framework/copy.h"
#include "loden/framework/layout.h"
#include "loden/framework/overlap.h"

namespace loden::internal {
namespace {

// An operand's stride along each axis of `shape`.
Dims StridesOf(const Use& use, const Shape& shape, int along, const LoD* lod) {
  if (use.role == Role::kElements) return use.tensor->BroadcastStrides(shape);
  if (use.role == Role::kPerRow)
    return use.tensor->BroadcastStrides(shape.dims().Without(along)).With(along, 0);
  if (use.role == Role::kPerSequence) {
    RequireRowEach(*lod, shape, use.tensor->shape());
    Shape rows = shape;
    rows.SetExtent(0, lod->sequence_count());
    return use.tensor->BroadcastStrides(rows);
  }
  Dims strides;
  strides.resize(shape.rank());
  if (use.role == Role::kPerColumn) strides[along] = use.tensor->strides()[0];
  return strides;
}

// Builds a plan's axes from the outermost in.
class AxisList {
 public:
  AxisList(Plan& plan, const Shape& shape, const Dims* strides)
      : plan_(plan), shape_(shape), strides_(strides) {
    plan.rank = 0;
  }

  void Add(int axis) {
    plan_.extents[plan_.rank] = shape_[axis];
    SetStrides(plan_.rank++, axis);
  }

  // Joins it to the one before, if that steps exactly over it in every operand.
  void AddOrJoin(int axis) {
    bool joins = plan_.rank > 0;
    for (int i = 0; joins && i < plan_.operand_count; ++i)
      joins = plan_.operands[i].strides[plan_.rank - 1] == strides_[i][axis] * shape_[axis];
    if (!joins) return Add(axis);
    plan_.extents[plan_.rank - 1] *= shape_[axis];
    SetStrides(plan_.rank - 1, axis);
  }

  void AddUnit() {
    for (int i = 0; i < plan_.operand_count; ++i) plan_.operands[i].strides[plan_.rank] = 1;
    plan_.extents[plan_.rank++] = 1;
  }

 private:
  void SetStrides(int position, int axis) {
    for (int i = 0; i < plan_.operand_count; ++i)
      plan_.operands[i].strides[position] = strides_[i][axis];
  }

  Plan& plan_;
  const Shape& shape_;
  const Dims* strides_;
};

void SetAxes(Plan& plan, const Shape& shape, const Dims* strides, int along, bool ragged) {
  AxisList axes(plan, shape, strides);
  for (const int64_t axis : AxesByStride(shape, strides[0])) {
    if (axis != (ragged ? 0 : along)) axes.AddOrJoin(static_cast<int>(axis));
  }
  if (plan.rank == 0) axes.AddUnit();
  if (along != Planner::kAnyAxis) {
    axes.Add(along);
  } else if (ragged || plan.rank == 1) {
    ragged ? axes.Add(0) : axes.AddUnit();
    plan.SwapAxes(plan.row_axis(), plan.column_axis());
  }
  plan.row_count = 1;
  for (int axis = 0; axis < plan.column_axis(); ++axis) plan.row_count *= plan.extents[axis];
}

void RequireDistinctOutputs(std::span<const Use> uses) {
  for (size_t i = 1; i < uses.size(); ++i) {
    for (const Use& other : uses.first(i)) {
      if (uses[i].given && other.given) RequireApart(*uses[i].tensor, *other.tensor);
    }
  }
}

}  // namespace

Shape CommonShape(std::span<const DenseTensor* const> tensors) {
  Shape shape = tensors[0]->shape();
  for (const DenseTensor* tensor : tensors.subspan(1))
    shape = BroadcastShapes(shape, tensor->shape());
  return shape;
}

void Plan::SwapAxes(int a, int b) {
  std::swap(extents[a], extents[b]);
  for (int i = 0; i < operand_count; ++i) std::swap(operands[i].strides[a], operands[i].strides[b]);
}

Planner::Planner(Launch& launch, const Shape& shape, std::span<const Use> uses, int along,
                 const LoD* lod) {
  const Context& ctx = launch.context();
  RequireDistinctOutputs(uses);
  plan_.operand_count = static_cast<int>(uses.size());
  // A device's row-wise functor writes straight to memory, and may read its inputs after that.
  const bool may_be_in_place = along == kAnyAxis || ctx.place().is_cpu();
  Dims strides[kMaxOperands];
  for (int i = 0; i < plan_.operand_count; ++i) {
    Plan::Operand& operand = plan_.operands[i];
    operand.in_place = false;
    operand.dtype = uses[i].tensor == nullptr ? uses[i].seen_as : uses[i].tensor->dtype();
    operand.seen_as = uses[i].seen_as;
    operand.role = uses[i].role == Role::kPerColumn ? Role::kElements : uses[i].role;
    operand.written = uses[i].written;
    operand.data = nullptr;
  }
  // Inputs first, so that a bad one leaves the outputs untouched.
  for (const bool written : {false, true}) {
    for (int i = 0; i < plan_.operand_count; ++i) {
      Use use = uses[i];
      if (use.written != written) continue;
      if (use.tensor != nullptr && !written) use.tensor = &Protect(ctx, use, uses, may_be_in_place);
      strides[i] = StridesOf(use, shape, along, lod);
      if (use.tensor == nullptr) continue;
      plan_.operands[i].data = written ? launch.WriteBytes(*use.tensor)
                                       : const_cast<void*>(launch.ReadBytes(*use.tensor));
    }
  }
  plan_.segments = lod == nullptr ? Segments{nullptr, 0, 0} : launch.Read(*lod);
  SetAxes(plan_, shape, strides, along, lod != nullptr);
  // Empty rows are visited only if each has a result of its own.
  const auto is_per_row = [](const Use& use) { return use.written && use.role == Role::kPerRow; };
  if (plan_.width() == 0 && std::ranges::none_of(uses, is_per_row)) plan_.row_count = 0;
}

const DenseTensor& Planner::Protect(const Context& ctx, const Use& input, std::span<const Use> uses,
                                    bool may_be_in_place) {
  for (size_t i = 0; i < uses.size(); ++i) {
    const Use& output = uses[i];
    if (!output.given || !MayOverlap(*output.tensor, *input.tensor)) continue;
    if (!may_be_in_place || input.role != output.role ||
        !AreSameElements(*output.tensor, *input.tensor)) {
      snapshots_.reserve(kMaxOperands);
      return snapshots_.emplace_back(Clone(ctx, *input.tensor));
    }
    plan_.operands[i].in_place = true;
  }
  return *input.tensor;
}

}  // namespace loden::internal

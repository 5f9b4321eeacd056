#include "loden/framework/patterns/row_pass.h"

#include <algorithm>

#include "loden/framework/creation.h"
#include "loden/framework/overlap.h"
#include "loden/framework/patterns/cpu/tasks.h"

namespace loden::internal {
namespace {

int64_t CountGroups(const Shape& shape, int axis) {
  constexpr int64_t kRowsEach = 32;  // So that the sums are a small part of the memory.
  const int64_t rows = shape.Product(0, axis) * shape.Product(axis + 1, shape.rank());
  return std::clamp<int64_t>(std::min(rows / kRowsEach, shape.numel() / (2 * cpu::kTaskElements)),
                             1, 32);
}

}  // namespace

RowPass::RowPass(const Context& ctx, const Shape& shape, int64_t axis, bool has_sums)
    : ctx_(ctx),
      shape_(shape),
      axis_(shape.Axis(axis)),
      groups_(has_sums ? CountGroups(shape, axis_) : 0) {}

void RowPass::AddInput(const DenseTensor* tensor, Role role, DataType seen_as) {
  if (role == Role::kElements) {
    LODEN_REQUIRE(tensor->shape() == shape_, kInvalidArgument, "shapes ", shape_, " and ",
                  tensor->shape(), " differ");
  } else if (role == Role::kPerColumn) {
    LODEN_REQUIRE(tensor->rank() == 1 && tensor->numel() == shape_[axis_], kInvalidArgument,
                  "shape ", tensor->shape(), " is not one value for each of the ", shape_[axis_],
                  " columns of shape ", shape_);
  }
  uses_[count_++] = {tensor, role, role == Role::kScratch, seen_as};
}

void RowPass::AddOutput(Out out, Role role, DataType dtype, DataType seen_as) {
  std::optional<DenseTensor>& made = made_[count_];
  const bool given = out.given() != nullptr;
  for (const DenseTensor* other : given_) {
    if (given && other != nullptr) RequireApart(*out.given(), *other);
  }
  given_[count_] = out.given();
  if (role == Role::kSums) {
    if (given) out.Get(ctx_, {shape_[axis_]}, dtype);  // Before anything is written.
    if (ctx_.place().is_cpu()) made = Zeros(ctx_, {groups_, shape_[axis_]}, DataType::kFloat64);
  } else {
    made =
        out.Get(ctx_, role == Role::kPerRow ? Shape(shape_.dims().Without(axis_)) : shape_, dtype);
  }
  uses_[count_++] = {made ? &*made : nullptr, role, true, seen_as, given && role != Role::kSums};
}

const DenseTensor& RowPass::MakeSums(size_t operand, int64_t groups) {
  return made_[operand].emplace(ctx_, Shape{groups, shape_[axis_]}, uses_[operand].seen_as);
}

}  // namespace loden::internal

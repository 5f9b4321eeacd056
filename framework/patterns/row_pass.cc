#include "loden/framework/patterns/row_pass.h"

#include <algorithm>

#include "loden/framework/creation.h"
#include "loden/framework/overlap.h"
#include "loden/framework/patterns/cpu/tasks.h"

namespace loden::internal {
namespace {

int64_t CountGroups(const Context& ctx, const Shape& shape, int axis, bool has_sums,
                    bool has_scratch) {
  constexpr int64_t kRowsEach = 32;  // So that the sums are a small part of the memory.
  const int64_t rows = shape.Product(0, axis) * shape.Product(axis + 1, shape.rank());
  if (!ctx.place().is_cpu()) {
    if (shape[axis] == 0) return 1;
    if (has_sums) return std::clamp<int64_t>(rows / kRowsEach, 1, 2048);
    return has_scratch ? std::min<int64_t>(rows, 4096) : rows;
  }
  if (!has_sums) return 0;
  return std::clamp<int64_t>(std::min(rows / kRowsEach, shape.numel() / (2 * cpu::kTaskElements)),
                             1, 32);
}

}  // namespace

RowPass::RowPass(const Context& ctx, const Shape& shape, int64_t axis, bool has_sums,
                 bool has_scratch)
    : ctx_(ctx),
      shape_(shape),
      axis_(shape.Axis(axis)),
      groups_(CountGroups(ctx, shape, axis_, has_sums, has_scratch)) {}

void RowPass::AddInput(const DenseTensor* tensor, Role role, DataType seen_as) {
  if (role == Role::kElements) {
    LODEN_REQUIRE(tensor->shape() == shape_, kInvalidArgument, "shapes ", shape_, " and ",
                  tensor->shape(), " differ");
  } else if (role == Role::kPerColumn) {
    LODEN_REQUIRE(tensor->rank() == 1 && tensor->numel() == shape_[axis_], kInvalidArgument,
                  "shape ", tensor->shape(), " is not one value for each of the ", shape_[axis_],
                  " columns of shape ", shape_);
  } else if (role == Role::kScratch && !ctx_.place().is_cpu()) {
    tensor = &made_[count_].emplace(ctx_, Shape{groups_, shape_[axis_]}, seen_as);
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
    made = Zeros(ctx_, {groups_, shape_[axis_]}, DataType::kFloat64);
  } else {
    made =
        out.Get(ctx_, role == Role::kPerRow ? Shape(shape_.dims().Without(axis_)) : shape_, dtype);
  }
  uses_[count_++] = {&*made, role, true, seen_as, given && role != Role::kSums};
}

}  // namespace loden::internal

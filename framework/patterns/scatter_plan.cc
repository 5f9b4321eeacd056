#include "loden/framework/patterns/scatter_plan.h"

#include <algorithm>

#include "loden/framework/copy.h"
#include "loden/framework/overlap.h"

namespace loden::internal {

ScatterPlan::ScatterPlan(const Context& ctx, const Indices& indices, const DenseTensor& rows,
                         std::initializer_list<const DenseTensor*> targets)
    : ctx_(ctx),
      ids_(&indices.tensor()),
      rows_(&rows),
      width_(rows.shape().Product(1, rows.rank())) {
  LODEN_REQUIRE(rows.rank() > 0 && rows.shape()[0] == indices.count(), kInvalidArgument, "shape ",
                rows.shape(), " is not one row for each of ", indices.count(), " indices");
  rows.RequirePlace(ctx.place());
  Shape whole = rows.shape();
  whole.SetExtent(0, indices.limit());
  size_t count = 0;
  for (const DenseTensor* target : targets) {
    LODEN_REQUIRE(target->shape() == whole, kInvalidArgument, "the rows are of a tensor of shape ",
                  whole, ", not ", target->shape());
    target->RequirePlace(ctx.place());
    target->RequireWritable();
    for (size_t k = 0; k < count; ++k) RequireApart(*target, *targets_[k]);
    targets_.at(count) = target;
    packed_[count++] = target->is_contiguous() ? target : Copied(*target);
    if (MayOverlap(*target, *ids_)) ids_ = Copied(*ids_);
    if (MayOverlap(*target, *rows_)) rows_ = Copied(*rows_);
  }
  if (!rows_->is_contiguous()) rows_ = Copied(*rows_);
}

const DenseTensor* ScatterPlan::Copied(const DenseTensor& tensor) {
  copies_.reserve(kMaxTargets + 2);
  return &copies_.emplace_back(Clone(ctx_, tensor));
}

void ScatterPlan::Finish() const {
  for (size_t k = 0; k < kMaxTargets; ++k) {
    if (packed_[k] != targets_[k]) Copy(ctx_, *targets_[k], *packed_[k]);
  }
}

}  // namespace loden::internal

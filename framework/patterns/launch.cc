#include "loden/framework/patterns/launch.h"

#include "loden/framework/operators/operator.h"

namespace loden {

void Launch::Note(std::span<const std::byte> bytes, Access access) {
  if (!bytes.empty()) accesses_.push_back({bytes.data(), bytes.size(), access});
}

void Launch::Announce() const {
  if (observer_ != nullptr)
    observer_->OnLaunch(ctx_.stream().native(), Operator::CurrentName(), accesses_);
}

void RequireSequences(const LoD& lod, const char* owner) {
  LODEN_REQUIRE(lod.depth() > 0, kInvalidArgument, owner,
                " has no sequences: its LoD has no levels");
}

void RequireRows(const LoD& lod, const Shape& shape) {
  RequireSequences(lod);
  LODEN_REQUIRE(shape.rank() > 0 && shape[0] == lod.row_count(), kInvalidArgument,
                "the LoD covers ", lod.row_count(), " rows, but the shape is ", shape);
}

void RequireRowEach(const LoD& lod, const Shape& shape, const Shape& rows) {
  RequireRows(lod, shape);
  bool fits = rows.rank() == shape.rank() && rows[0] == lod.sequence_count();
  for (int axis = 1; fits && axis < rows.rank(); ++axis)
    fits = rows[axis] == shape[axis] || rows[axis] == 1;
  LODEN_REQUIRE(fits, kInvalidArgument, "shape ", rows, " is not one row for each of the ",
                lod.sequence_count(), " sequences in shape ", shape);
}

}  // namespace loden

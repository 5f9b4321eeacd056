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

void RequireRows(const LoD& lod, const Shape& shape) {
  LODEN_REQUIRE(lod.depth() > 0, kInvalidArgument,
                "the input has no sequences: its LoD has no levels");
  LODEN_REQUIRE(shape.rank() > 0 && shape[0] == lod.row_count(), kInvalidArgument,
                "the LoD covers ", lod.row_count(), " rows, but the shape is ", shape);
}

}  // namespace loden

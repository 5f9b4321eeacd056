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

}  // namespace loden

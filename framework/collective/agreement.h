#pragma once

#include <span>
#include <vector>

#include "loden/framework/collective/operation.h"

namespace loden::internal {

// The collectives that one Communicator is about to start together.
using CollectiveList = std::vector<const CollectiveOperation*>;

// Throws on every rank unless they all have the same calls, with the same dtypes and shapes.
// Engines do not check that: they hang, or mix up the values. It blocks the host.
void RequireAgreement(std::span<const CollectiveList> lists);

}  // namespace loden::internal

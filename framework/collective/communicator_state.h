#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "loden/core/fork.h"
#include "loden/core/queued_error.h"
#include "loden/framework/collective/communicator.h"
#include "loden/framework/collective/operation.h"
#include "loden/framework/collective/supervisor.h"

namespace loden {

struct Communicator::State {
  State(std::unique_ptr<CollectiveEngine> engine, const CommunicatorOptions& options)
      : supervisor(std::move(engine), options.timeout),
        compares_arguments(options.compare_arguments.value_or(options.place.is_cpu())) {}

  bool is_inherited() const { return fork_generation != ForkGeneration(); }

  internal::Supervisor supervisor;
  const bool compares_arguments;
  const uint32_t fork_generation = ForkGeneration();
  // The calls of the group that it is in, or null.
  std::vector<internal::CollectiveOperation>* group = nullptr;
};

namespace internal {

// Returns `body()`, and puts the collective's name on its errors.
template <typename Body>
auto NamingErrors(Collective kind, const Body& body) {
  try {
    return body();
  } catch (const QueuedError&) {
    throw;
  } catch (Error& error) {
    error.SetOperatorName(NameOf(kind));
    throw;
  }
}

}  // namespace internal
}  // namespace loden

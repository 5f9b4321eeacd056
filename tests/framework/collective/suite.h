#pragma once

// The conformance suite of Communicators. A program runs it by instantiating it with Worlds.

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "loden/framework/collective/communicator.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {

// Long enough for a loaded machine, and short enough to end a test that is stuck.
inline constexpr std::chrono::seconds kPatience(60);

struct World {
  std::string name;
  // This process's ranks. It throws kNotFound if the machine cannot have any.
  std::function<std::vector<Communicator>(const CommunicatorOptions&)> open;
  // Where the tensors are, if not at the engine's place.
  std::string place = {};

  friend void PrintTo(const World& world, std::ostream* out) { *out << world.name; }
};

class Collectives : public testing::TestWithParam<World> {
 protected:
  using Body = FunctionRef<void(const Communicator& comm, const Context& ctx)>;

  void SetUp() override;
  void Reopen(CommunicatorOptions options);
  // Runs `body` for each of this process's ranks, all at once.
  void OnEveryRank(Body body) const;

  Context ContextFor(const Communicator& comm) const;
  const std::vector<Communicator>& ranks() const { return ranks_; }

 private:
  std::vector<Communicator> ranks_;
};

// Small whole numbers that differ by rank, whose sums every dtype holds exactly.
Doubles ValuesFor(int rank, int64_t count, uint64_t seed = 0);
DenseTensor TensorFor(const Context& ctx, int rank, const Shape& shape,
                      DataType dtype = DataType::kFloat32, uint64_t seed = 0);
std::vector<Doubles> EveryRanks(int size, int64_t count, uint64_t seed = 0);

// What the collectives should make of every rank's values.
Doubles Reduced(const std::vector<Doubles>& ranks, Reduction reduction);
Doubles Joined(const std::vector<Doubles>& parts);
Doubles Block(const Doubles& whole, int index, int blocks);
Doubles Exchanged(const std::vector<Doubles>& all, int rank);

// Neighbours in a ring.
int Next(const Communicator& comm);
int Previous(const Communicator& comm);

}  // namespace loden::test

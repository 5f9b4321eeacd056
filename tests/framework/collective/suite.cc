#include "loden/tests/framework/collective/suite.h"

#include <algorithm>
#include <random>
#include <ranges>
#include <thread>

namespace loden::test {

void Collectives::SetUp() {
  try {
    Reopen({});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound || GetParam().name != "nccl") throw;
    GTEST_SKIP() << error.what();
  }
}

void Collectives::Reopen(CommunicatorOptions options) {
  options.timeout = kPatience;
  ranks_.clear();
  ranks_ = GetParam().open(options);
}

Context Collectives::ContextFor(const Communicator& comm) const {
  return Context(GetParam().place.empty() ? comm.place() : Place(GetParam().place));
}

void Collectives::OnEveryRank(Body body) const {
  std::vector<std::jthread> threads;
  threads.reserve(ranks_.size());
  for (const Communicator& comm : ranks_) {
    threads.emplace_back([&] {
      SCOPED_TRACE(StrCat("rank ", comm.rank(), " of ", comm.size()));
      const Context ctx = ContextFor(comm);
      EXPECT_NO_THROW(body(comm, ctx); ctx.Synchronize());
    });
  }
}

Doubles ValuesFor(int rank, int64_t count, uint64_t seed) {
  std::mt19937 random(seed * 100 + rank);
  Doubles values(count);
  for (double& value : values) value = random() % 13;
  return values;
}

DenseTensor TensorFor(const Context& ctx, int rank, const Shape& shape, DataType dtype,
                      uint64_t seed) {
  return TensorOf(ctx, ValuesFor(rank, shape.numel(), seed), shape, dtype);
}

Doubles Reduced(const std::vector<Doubles>& ranks, Reduction reduction) {
  using enum Reduction;
  Doubles result = ranks[0];
  for (size_t i = 0; i < result.size(); ++i) {
    for (const Doubles& other : ranks | std::views::drop(1)) {
      const double a = result[i];
      const double b = other[i];
      result[i] = reduction == kProduct ? a * b
                  : reduction == kMin   ? std::min(a, b)
                  : reduction == kMax   ? std::max(a, b)
                                        : a + b;
    }
    if (reduction == kMean) result[i] /= static_cast<double>(ranks.size());
  }
  return result;
}

std::vector<Doubles> EveryRanks(int size, int64_t count, uint64_t seed) {
  std::vector<Doubles> all;
  while (std::ssize(all) < size) all.push_back(ValuesFor(std::ssize(all), count, seed));
  return all;
}

Doubles Joined(const std::vector<Doubles>& parts) {
  return parts | std::views::join | std::ranges::to<Doubles>();
}

Doubles Block(const Doubles& whole, int index, int blocks) {
  const int64_t count = std::ssize(whole) / blocks;
  return {whole.begin() + index * count, whole.begin() + (index + 1) * count};
}

Doubles Exchanged(const std::vector<Doubles>& all, int rank) {
  Doubles blocks;
  for (const Doubles& each : all) blocks.append_range(Block(each, rank, std::ssize(all)));
  return blocks;
}

int Next(const Communicator& comm) { return (comm.rank() + 1) % comm.size(); }
int Previous(const Communicator& comm) { return (comm.rank() + comm.size() - 1) % comm.size(); }

}  // namespace loden::test

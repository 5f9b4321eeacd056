// Groups, ordering and errors.

#include <atomic>
#include <thread>

#include "loden/core/sim/sim.h"
#include "loden/tests/framework/collective/suite.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {
namespace {

using enum DataType;
using enum Reduction;

TEST_P(Collectives, TransfersMatchInOrderHoweverTheyAreGrouped) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    std::vector<DenseTensor> arrived;
    comm.Group([&] {
      for (int i = 0; i < 5; ++i)
        comm.Send(ctx, TensorFor(ctx, comm.rank(), {7}, kInt32, i), Next(comm));
      comm.Group([&] {
        for (int i = 0; i < 5; ++i) {
          comm.Receive(ctx, arrived.emplace_back(ctx, Shape{7}, kInt32), Previous(comm));
        }
      });
    });
    for (int i = 0; i < 5; ++i) EXPECT_TRUE(Holds(arrived[i], ValuesFor(Previous(comm), 7, i)));
    if (comm.size() == 1) return;

    // Rank 0 hears back only after its own tensor has gone all the way round.
    const DenseTensor token = Zeros(ctx, {7});
    if (comm.rank() == 0) {
      comm.Group([&] {
        comm.Receive(ctx, token, Previous(comm));
        comm.Send(ctx, TensorFor(ctx, 0, {7}), 1);
      });
    } else {
      comm.Receive(ctx, token, Previous(comm));
      comm.Send(ctx, token, Next(comm));
    }
    EXPECT_TRUE(Holds(token, ValuesFor(0, 7)));
  });
}

TEST_P(Collectives, OneThreadDrivesAllItsRanksInAGroup) {
  std::vector<DenseTensor> tensors;
  Communicator::Group(ranks(), [&] {
    for (const Communicator& comm : ranks()) {
      tensors.push_back(TensorFor(ContextFor(comm), comm.rank(), {9}));
      comm.AllReduce(ContextFor(comm), tensors.back());
    }
  });
  const Doubles sums = Reduced(EveryRanks(ranks()[0].size(), 9), kSum);
  for (const DenseTensor& tensor : tensors) EXPECT_TRUE(Holds(tensor, sums));
}

TEST_P(Collectives, IsOrderedWithOtherStreams) {
  const sim::ScopedOptions delays({.max_delay = std::chrono::microseconds(500)});
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    const Context before = ctx.WithNewStream();
    const Context after = ctx.WithNewStream();
    std::vector<DenseTensor> results;
    for (int round = 0; round < 4; ++round) {
      before.stream().Enqueue([] { std::this_thread::sleep_for(std::chrono::milliseconds(3)); });
      const DenseTensor x = Clone(before, TensorFor(before, comm.rank(), {20}, kFloat32, round));
      const DenseTensor gathered = comm.AllGather(ctx, x);
      Copy(before, x, Zeros(before, {20}));
      results.push_back(Clone(after, gathered));
    }
    for (int round = 0; round < 4; ++round) {
      EXPECT_TRUE(Holds(results[round], Joined(EveryRanks(comm.size(), 20, round))));
    }
  });
}

TEST_P(Collectives, ABarrierComesAfterTheContextsWork) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    std::atomic<bool> ran = false;
    ctx.stream().Enqueue([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      ran = true;
    });
    comm.Barrier(ctx);
    EXPECT_TRUE(ran);
  });
}

TEST_P(Collectives, SplitsByColorAndOrdersByKey) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    const std::optional<Communicator> part = comm.Split(comm.rank() % 2, -comm.rank());
    Doubles members;
    for (int rank = comm.size() - 1; rank >= 0; --rank) {
      if (rank % 2 == comm.rank() % 2) members.push_back(rank);
    }
    ASSERT_TRUE(part);
    EXPECT_EQ(members.at(part->rank()), comm.rank());
    EXPECT_TRUE(Holds(part->AllGather(ctx, TensorOf(ctx, {1.0 * comm.rank()})), members));
    EXPECT_EQ(comm.Split(comm.rank() == 0 ? -1 : 0).has_value(), comm.rank() != 0);
  });
}

TEST_P(Collectives, ABadArgumentSendsNothing) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    const DenseTensor x = TensorFor(ctx, comm.rank(), {2, 3});
    const DenseTensor ints = Zeros(ctx, {2, 3}, kInt32);
    const auto refuse_all = [&] {
      LODEN_EXPECT_ERROR(comm.Broadcast(ctx, x, comm.size()), kOutOfRange,
                         "broadcast: there is no rank");
      LODEN_EXPECT_ERROR(comm.Send(ctx, x, -1), kOutOfRange, "no rank -1");
      LODEN_EXPECT_ERROR(comm.Send(ctx, x, comm.rank()), kInvalidArgument, "wait for itself");
      LODEN_EXPECT_ERROR(comm.AllReduce(ctx, ints, kMean), kInvalidArgument, "a mean needs floats");
      LODEN_EXPECT_ERROR(comm.AllReduce(ctx, Zeros(ctx, {1}, kComplex64), kMax), kInvalidArgument,
                         "only a sum");
      LODEN_EXPECT_ERROR(comm.AllReduce(ctx, Zeros(ctx, {1}, kFloat8E5M2)), kInvalidArgument,
                         "wider type");
      LODEN_EXPECT_ERROR(comm.AllReduce(ctx, ints, x), kInvalidArgument, "expected float32");
      LODEN_EXPECT_ERROR(comm.AllReduce(ctx, x.ReadOnly()), kFailedPrecondition, "read-only");
      LODEN_EXPECT_ERROR(comm.AllGather(ctx, x.Transpose(), x), kInvalidArgument,
                         "has shape [3, 2]");
      LODEN_EXPECT_ERROR(comm.AllToAll(ctx, Zeros(ctx, {})), kInvalidArgument, "does not divide");
      LODEN_EXPECT_ERROR(comm.AllReduce(ctx, Zeros(Context("sim:3"), {1})), kInvalidArgument,
                         "not on sim:3");
      LODEN_EXPECT_ERROR(comm.Group([&] {
        comm.AllReduce(ctx, x);
        comm.Barrier(ctx);
      }),
                         kFailedPrecondition, "cannot be in a Group");
    };
    if (comm.rank() == 0) refuse_all();
    comm.AllReduce(ctx, x);
    EXPECT_TRUE(Holds(x, Reduced(EveryRanks(comm.size(), 6), kSum)));
  });
}

TEST_P(Collectives, AllRanksLearnThatTheirArgumentsDiffer) {
  Reopen({.compare_arguments = true});
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    const bool odd = comm.rank() == 1;
    const DenseTensor x = TensorFor(ctx, comm.rank(), {4});
    if (comm.size() > 1) {
      LODEN_EXPECT_ERROR(comm.AllReduce(ctx, x.Slice(0, 0, odd ? 3 : 4)), kInvalidArgument,
                         "rank 0 calls all_reduce (sum) of float32 [4], but rank 1 calls "
                         "all_reduce (sum) of float32 [3]");
      LODEN_EXPECT_ERROR(odd ? comm.Barrier(ctx) : comm.Broadcast(ctx, x), kInvalidArgument,
                         "with root 0, but rank 1 calls barrier");
      LODEN_EXPECT_ERROR(comm.AllGather(ctx, {x, odd ? LoD() : LoD::FromLengths({{4}})}),
                         kInvalidArgument, "but rank 1 has a LoDTensor of depth 0");
      LODEN_EXPECT_ERROR(comm.AllGather(ctx, SelectedRows({0, 1, 2, 3}, x, odd ? 5 : 4)),
                         kInvalidArgument, "but rank 1 has SelectedRows of height 5");
    }
    comm.AllReduce(ctx, x);
    EXPECT_TRUE(Holds(x, Reduced(EveryRanks(comm.size(), 4), kSum)));
  });
}

TEST_P(Collectives, NoCallWorksAfterAnAbort) {
  OnEveryRank([](const Communicator& comm, const Context& ctx) {
    comm.Barrier(ctx);
    comm.ThrowIfFailed();
    comm.Abort();
    LODEN_EXPECT_ERROR(comm.ThrowIfFailed(), kDevice, "Abort was called");
    LODEN_EXPECT_ERROR(comm.AllReduce(ctx, Zeros(ctx, {1})), kDevice, "was aborted");
  });
}

}  // namespace
}  // namespace loden::test

// How channels are chosen and opened, and what they refuse.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "every_channel.h"
#include "loden/core/sim/sim.h"
#include "loden/framework/creation.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {
namespace {

template <typename End>
concept TakesCpuBuffers = requires(End& end) { end.SendAndWait(CpuBuffer()); };
static_assert(TakesCpuBuffers<CpuChannel> && !TakesCpuBuffers<CudaChannel>);

CudaBuffer BufferOf(const Context& ctx, const DenseTensor& bytes) {
  return {bytes.WriteBytes(ctx.stream()), static_cast<size_t>(bytes.numel()), ctx.place(),
          ctx.stream()};
}

TEST(Opening, PicksTheBestKindWithinAProcess) {
  EXPECT_EQ(CpuChannel::OpenPair().first->kind(), "thread");
  EXPECT_EQ(CudaChannel::OpenPair({.device = Place("sim")}).first->kind(), "thread");
}

TEST(Opening, PicksSharedMemoryBetweenProcesses) {
  RunOnBothSides(/*in_two_processes=*/true, [](Side& side) {
    EXPECT_EQ(CpuChannel::Open(std::move(side.socket))->kind(), "shared_memory");
  });
}

TEST(Opening, FallsBackToStagingIfTheDevicesCannotShareMemory) {
  RunOnBothSides(/*in_two_processes=*/true, [](Side& side) {
    const Context ctx("sim:3");
    const DenseTensor tensor = To(ctx, FromVector(Pattern(100, side.number)));
    std::optional<sim::ScopedOptions> full;
    if (side.number == 0) full.emplace(sim::Options{.memory_limit = 0});
    const auto end = CudaChannel::Open(std::move(side.socket), {.device = ctx.place()});
    EXPECT_EQ(end->kind(), "staged");
    const CudaBuffer buffer = BufferOf(ctx, tensor);
    side.number == 0 ? end->SendAndWait(buffer, kPatience) : end->ReceiveAndWait(buffer, kPatience);
    EXPECT_TRUE(End::Holds(tensor, 0));
  });
}

TEST(Opening, NamesWhatIsWrong) {
  LODEN_EXPECT_ERROR(CpuChannel::OpenPair({.kind = "pigeon"}), kNotFound, "no channel 'pigeon'");
  LODEN_EXPECT_ERROR(CudaChannel::OpenPair(), kInvalidArgument, "needs a device");
  LODEN_EXPECT_ERROR(CudaChannel::OpenPair({.kind = "ipc", .device = Place("sim")}),
                     kFailedPrecondition, "no channel suits both ends");
  LODEN_EXPECT_ERROR(CpuChannel::Open(Descriptor()), kFailedPrecondition, "Bad file descriptor");
  auto sockets = SocketPair();
  EXPECT_EQ(ReasonOf([&] { CpuChannel::Open(std::move(sockets.first), {.timeout = 5ms}); }),
            Reason::kDeadline);
}

TEST(Opening, RefusesEndsOfTheTwoHierarchies) {
  RunOnBothSides(/*in_two_processes=*/false, [](Side& side) {
    EXPECT_EQ(ReasonOf([&] {
                if (side.number == 0) CpuChannel::Open(std::move(side.socket));
                if (side.number == 1)
                  CudaChannel::Open(std::move(side.socket), {.device = Place("sim")});
              }),
              Reason::kRefused);
  });
}

TEST(Buffers, ABadOneThrowsAtOnceAndTheChannelGoesOn) {
  const Context from("sim:1");
  const Context to("sim:2");
  const auto ends = CudaChannel::OpenPair({.device = Place("sim:0")});
  CudaChannel* a = ends.first.get();
  CudaChannel* b = ends.second.get();
  const DenseTensor sent = To(from, FromVector(Pattern(100, 1)));
  const CudaBuffer good = BufferOf(from, sent);
  LODEN_EXPECT_ERROR(a->Send({nullptr, 1, good.device, good.stream}, nullptr), kInvalidArgument,
                     "null pointer");
  LODEN_EXPECT_ERROR(a->Send({good.data, 1, good.device, to.stream()}, nullptr), kInvalidArgument,
                     "needs a stream of that device");
  LODEN_EXPECT_ERROR(a->Send({good.data, 1, Place(), Stream()}, nullptr), kInvalidArgument,
                     "cannot take a buffer on cpu");
  const DenseTensor received = Empty(to, {100}, DataType::kUInt8);
  a->Send(good, nullptr);
  b->ReceiveAndWait(BufferOf(to, received), kPatience);
  EXPECT_TRUE(End::Holds(received, 1));
}

TEST(Staging, DownloadsAheadOfTheTransferButNotFar) {
  const Context ctx("sim");
  const DenseTensor tensor = Zeros(ctx, {64 << 20}, DataType::kUInt8);
  const auto [a, b] = CudaChannel::OpenPair({.kind = "staged", .device = ctx.place()});
  const sim::Counters before = sim::ReadCounters();
  a->Send(BufferOf(ctx, tensor), nullptr);
  EXPECT_TRUE(Eventually([&] { return (sim::ReadCounters() - before).downloads > 1; }));
  a->Close();
  EXPECT_LE((sim::ReadCounters() - before).downloaded_bytes, 4 << 20);
}

TEST(Staging, EveryFailingStepEndsInAnErrorOrTheRightBytes) {
  const Context ctx("sim");
  const DenseTensor sent = To(ctx, FromVector(Pattern((2 << 20) + 1, 1)));
  int failures = 0;
  for (int step = 1; step <= 8; ++step) {
    const DenseTensor received = Zeros(ctx, sent.shape(), DataType::kUInt8);
    const auto ends = CudaChannel::OpenPair({.kind = "staged", .device = ctx.place()});
    std::optional<Reason> reason;
    {
      const sim::ScopedOptions trouble({.max_delay = 200us, .fail_at_step = step});
      ends.first->Send(BufferOf(ctx, sent), nullptr);
      reason = ReasonOf([&] { ends.second->ReceiveAndWait(BufferOf(ctx, received), kPatience); });
    }
    EXPECT_NE(reason, Reason::kDeadline);
    EXPECT_TRUE(reason || End::Holds(received, 1));
    failures += reason ? 1 : 0;
  }
  EXPECT_GT(failures, 0);
}

TEST(Fork, AChildCannotUseOrHarmItsParentsChannel) {
  auto [a, b] = CpuChannel::OpenPair({.kind = "shared_memory"});
  int sent = 7;
  int received = 0;
  const pid_t child = fork();
  if (child == 0) {
    try {
      a->SendAndWait({&sent, sizeof(sent)});
    } catch (const Error&) {
      a = nullptr;
      _exit(0);
    }
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  a->Send({&sent, sizeof(sent)}, nullptr);
  b->ReceiveAndWait({&received, sizeof(received)}, kPatience);
  EXPECT_EQ(received, 7);
}

TEST(Fork, APeersDeathIsSeenThoughItsChildHoldsTheSocket) {
  RunOnBothSides(/*in_two_processes=*/true, [](Side& side) {
    const auto end = CpuChannel::Open(std::move(side.socket));
    if (side.number == 1 && fork() == 0) side.AwaitDeath();
    side.Meet();
    if (side.number == 1) side.AwaitDeath();
    side.KillPeer();
    EXPECT_EQ(ReasonOf([&] { end->ReceiveAndWait({}, kPatience / 2); }), Reason::kPeerGone);
  });
}

std::vector<void*> SignalHandlers() {
  std::vector<void*> handlers;
  for (int signal = 1; signal < 32; ++signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    handlers.push_back(reinterpret_cast<void*>(action.sa_handler));
  }
  return handlers;
}

// The second side is a fresh process, which has yet to load UCX.
TEST(Ucx, LeavesTheProgramsSignalHandlersAlone) {
  setenv("UCX_HANDLE_ERRORS", "bt", /*replace=*/1);
  RunOnBothSides(/*in_two_processes=*/true, [](Side& side) {
    std::signal(SIGHUP, [](int /*signal*/) {});
    const std::vector<void*> before = SignalHandlers();
    const auto end = CpuChannel::Open(std::move(side.socket), {.kind = "ucx"});
    EXPECT_EQ(SignalHandlers(), before);
    std::signal(SIGHUP, SIG_DFL);
  });
  unsetenv("UCX_HANDLE_ERRORS");
}

}  // namespace
}  // namespace loden::test

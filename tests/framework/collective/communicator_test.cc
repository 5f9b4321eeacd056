// What lies above the engines, with an engine on sim whose work ends when the test says.

#include "loden/framework/collective/communicator.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "loden/core/sim/sim.h"
#include "loden/framework/collective/engine.h"
#include "loden/framework/creation.h"
#include "loden/framework/graph.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {
namespace {

using std::chrono::milliseconds;

struct Controls {
  std::atomic<bool> stuck = false;
  std::atomic<bool> broken = false;
  std::atomic<int> runs = 0;
  std::atomic<int> steps = 0;
  std::atomic<int> polls = 0;
  std::atomic<int> open = 0;
};
Controls* controls = nullptr;

void Await(FunctionRef<bool()> condition) {
  PollUntil(condition, std::chrono::minutes(1), "a test");
}

// It moves no data. Like NCCL's, its ranks open and close together.
class Puppet final : public CollectiveEngine {
 public:
  explicit Puppet(const CommunicatorOptions& options)
      : CollectiveEngine(options.place, options.rank, options.size) {
    ++controls->open;
    Await([&] { return controls->open >= size(); });
  }
  ~Puppet() override {
    --controls->open;
    if (size() > 1) Await([] { return controls->open == 0; });
  }

  bool CanReduce(DataType /*narrow*/) const override { return true; }
  void Run(std::span<const CollectiveStep> steps, milliseconds /*timeout*/) override {
    ++controls->runs;
    controls->steps += std::ssize(steps);
    for (const CollectiveStep& step : steps) {
      step.stream.Enqueue(
          [aborted = aborted_] { Await([&] { return !controls->stuck || *aborted; }); });
    }
  }
  std::unique_ptr<CollectiveEngine> Split(int /*color*/, int /*key*/,
                                          milliseconds /*timeout*/) override {
    return nullptr;
  }
  void ThrowIfFailed() override {
    ++controls->polls;
    LODEN_REQUIRE(!controls->broken, kDevice, "the cable is cut");
  }
  void Abort() noexcept override { *aborted_ = true; }

 private:
  std::shared_ptr<std::atomic<bool>> aborted_ = std::make_shared<std::atomic<bool>>();
};

std::unique_ptr<CollectiveEngine> OpenPuppet(const CommunicatorOptions& options) {
  return std::make_unique<Puppet>(options);
}

LODEN_REGISTER(CollectiveEngineRegistry(), "puppet",
               {.open = &OpenPuppet, .make_id = [] { return std::string("id"); }});

class Communicators : public testing::Test {
 protected:
  Communicators() { controls = &controls_; }
  ~Communicators() override { Event::After(ctx_.stream().id()).Drain(); }

  Communicator Open() const { return Communicator::Open("puppet", {.place = ctx_.place()}); }

  Controls controls_;
  const Context ctx_ = Context("sim:0").WithNewStream();
  const DenseTensor x_ = Zeros(ctx_, {4});
};

TEST_F(Communicators, ACallOnADeviceDoesNotWait) {
  const Communicator comm = Open();
  controls_.stuck = true;
  const sim::Counters before = sim::ReadCounters();
  comm.AllReduce(ctx_, x_);
  comm.AllReduce(ctx_, x_);
  const sim::Counters used = sim::ReadCounters() - before;
  EXPECT_EQ(used.host_waits + used.local_copies + used.downloads + used.uploads, 0);
  controls_.stuck = false;
  ctx_.Synchronize();
}

TEST_F(Communicators, OverdueWorkFailsTheWaitForItsResultOnAnyStream) {
  const Communicator comm = Open();
  comm.set_timeout(milliseconds(30));
  controls_.stuck = true;
  comm.AllReduce(ctx_, x_);
  const DenseTensor copy = Clone(ctx_.WithNewStream(), x_);
  LODEN_EXPECT_ERROR(ToVector<float>(copy), kDevice, "timed out after 30 ms");
  LODEN_EXPECT_ERROR(comm.Broadcast(ctx_, x_), kDevice, "broadcast: the communicator was aborted");
  EXPECT_EQ(controls_.runs, 1);
}

TEST_F(Communicators, AFailureInTheBackgroundEndsAWait) {
  const Communicator comm = Open();
  controls_.stuck = controls_.broken = true;
  LODEN_EXPECT_ERROR(comm.Barrier(ctx_), kDevice, "barrier: the cable is cut");
}

TEST_F(Communicators, AnotherThreadCanAbortAWait) {
  const Communicator comm = Open();
  controls_.stuck = true;
  comm.AllReduce(ctx_, x_);
  const std::jthread aborter([&] { comm.Abort(); });
  LODEN_EXPECT_ERROR(ctx_.Synchronize(), kDevice, "all_reduce: Abort was called");
}

TEST_F(Communicators, AnAbortSparesFinishedWork) {
  const Communicator comm = Open();
  comm.AllReduce(ctx_, x_);
  ctx_.Synchronize();
  comm.Abort();
  EXPECT_NO_THROW(ctx_.Synchronize());
}

TEST_F(Communicators, DroppingOneWaitsForItsWorkOrItsDeadline) {
  controls_.stuck = true;
  Communicator::Open("puppet", {.place = ctx_.place(), .timeout = milliseconds(30)})
      .AllReduce(ctx_, x_);
  EXPECT_EQ(controls_.open, 0);
  LODEN_EXPECT_ERROR(ctx_.Synchronize(), kDevice, "timed out");
}

TEST_F(Communicators, AnIdleOneIsNotPolled) {
  const Communicator comm = Open();
  comm.Barrier(ctx_);
  comm.ThrowIfFailed();  // Comes after any poll that had begun.
  const int polls = controls_.polls;
  std::this_thread::sleep_for(milliseconds(30));
  EXPECT_EQ(controls_.polls, polls);
}

TEST_F(Communicators, RanksInOneProcessOpenRunAndCloseTogether) {
  std::vector<Communicator> ranks = Communicator::OpenOnEach("puppet", Place::AllOf("sim"));
  Communicator::Group(ranks, [&] {
    for (const Communicator& comm : ranks) {
      EXPECT_EQ(comm.place().device(), comm.rank());
      comm.AllReduce(Context(comm.place()), Zeros(Context(comm.place()), {2}));
    }
    EXPECT_EQ(controls_.runs, 0);
  });
  EXPECT_EQ(controls_.runs, 1);
  EXPECT_EQ(controls_.steps, std::ssize(ranks));
  ranks.clear();
  EXPECT_EQ(controls_.open, 0);
}

TEST_F(Communicators, AGroupThatThrowsStartsNoneOfItsCalls) {
  const Communicator comm = Open();
  const auto bad_group = [&] {
    comm.Group([&] {
      comm.AllGather(ctx_, x_);
      comm.Broadcast(ctx_, x_, 1);
    });
  };
  LODEN_EXPECT_ERROR(bad_group(), kOutOfRange, "no rank 1");
  comm.Group([&] {
    comm.Broadcast(ctx_, x_);
    LODEN_EXPECT_ERROR(bad_group(), kOutOfRange, "no rank 1");
  });
  EXPECT_EQ(controls_.steps, 1);
}

TEST_F(Communicators, AGroupsCallsMustNotShareWhatTheyWrite) {
  const Communicator comm = Open();
  const auto swap = [&](const DenseTensor& sent, const DenseTensor& received) {
    comm.Group([&] {
      comm.Send(ctx_, sent, 0);
      comm.Receive(ctx_, received, 0);
    });
  };
  LODEN_EXPECT_ERROR(swap(x_, x_), kInvalidArgument, "share memory that one of them writes");
  LODEN_EXPECT_ERROR(swap(x_.Slice(0, 1, 3), x_.Slice(0, 0, 2)), kInvalidArgument, "share memory");
  swap(x_.Slice(0, 0, 2), x_.Slice(0, 2, 4));
  EXPECT_EQ(controls_.runs, 1);
}

TEST_F(Communicators, AGraphRefusesWhatTheHostMustDo) {
  const Communicator on_device = Open();
  const Communicator on_host = Communicator::Open("puppet");
  const Graph graph(ctx_, [&](const Context& on) {
    LODEN_EXPECT_ERROR(on_device.Barrier(on), kFailedPrecondition, "cannot capture a barrier");
    LODEN_EXPECT_ERROR(on_host.Broadcast(on, x_), kFailedPrecondition, "runs on the host");
  });
  EXPECT_EQ(controls_.runs, 0);
}

TEST_F(Communicators, BadOptionsAreNamed) {
  const Place place = ctx_.place();
  LODEN_EXPECT_ERROR(Communicator::Open("gloo"), kNotFound, "no plugin libloden_gloo.so");
  LODEN_EXPECT_ERROR(Communicator::Open("puppet", {.rank = 2, .size = 2}), kOutOfRange, "rank 2");
  LODEN_EXPECT_ERROR(Communicator::Open("puppet", {.size = 2}), kInvalidArgument, "need an id");
  LODEN_EXPECT_ERROR(Open().set_timeout({}), kInvalidArgument, "must be positive");
  LODEN_EXPECT_ERROR(Communicator::OpenOnEach("puppet", {place, place}), kInvalidArgument,
                     "sim:0 cannot hold two ranks");
  LODEN_EXPECT_ERROR(Open().Barrier(Context("sim:1")), kInvalidArgument, "is for sim:0");
}

TEST_F(Communicators, AChildOfForkGetsAnErrorAndDoesNotHang) {
  std::optional<Communicator> comm = Open();
  comm->Barrier(ctx_);
  const pid_t child = fork();
  if (child == 0) {
    LODEN_EXPECT_ERROR(comm->Broadcast(ctx_, x_), kDevice, "a child of fork()");
    comm.reset();
    _exit(HasFailure() ? 1 : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace loden::test

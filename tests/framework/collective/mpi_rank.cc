// One rank's tests. mpi_test starts it under mpirun.

#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <set>
#include <thread>

#include "loden/core/plugin.h"
#include "loden/framework/collective/engine.h"
#include "loden/tests/framework/collective/suite.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {
namespace {

using std::chrono::milliseconds;

Communicator OpenMpi() { return Communicator::Open("mpi", {.timeout = kPatience}); }

// Queues MPI's work on sim's streams, as NCCL queues its own on a GPU's. So several ranks run the
// code that devices use, under sim's checker.
class QueuedEngine final : public CollectiveEngine {
 public:
  QueuedEngine(Place place, std::unique_ptr<CollectiveEngine> mpi)
      : CollectiveEngine(place, mpi->rank(), mpi->size()), mpi_(std::move(mpi)) {}

  static std::unique_ptr<CollectiveEngine> Open(const CommunicatorOptions& options) {
    EXPECT_EQ(options.id, MakeId());
    auto mpi = CollectiveEngineRegistry().Find("mpi")->open({});
    EXPECT_EQ(std::pair(options.rank, options.size), std::pair(mpi->rank(), mpi->size()));
    return std::make_unique<QueuedEngine>(options.place, std::move(mpi));
  }
  static std::string MakeId() { return {"an\0id", 5}; }

  bool CanReduce(DataType narrow) const override { return mpi_->CanReduce(narrow); }
  void Run(std::span<const CollectiveStep> steps, milliseconds timeout) override {
    const Stream stream = steps[0].stream;
    std::vector<CollectiveStep> for_mpi(steps.begin(), steps.end());
    for (CollectiveStep& step : for_mpi) {
      step.engine = mpi_.get();
      step.stream = {};
    }
    stream.Enqueue([this, for_mpi, timeout] { mpi_->Run(for_mpi, timeout); });
  }
  std::unique_ptr<CollectiveEngine> Split(int color, int key, milliseconds timeout) override {
    auto part = mpi_->Split(color, key, timeout);
    return part == nullptr ? nullptr : std::make_unique<QueuedEngine>(place(), std::move(part));
  }
  void Abort() noexcept override { mpi_->Abort(); }

 private:
  std::unique_ptr<CollectiveEngine> mpi_;
};

LODEN_REGISTER(CollectiveEngineRegistry(), "queued",
               {.open = &QueuedEngine::Open, .make_id = &QueuedEngine::MakeId});

std::vector<Communicator> Plain(const CommunicatorOptions& options) {
  return {Communicator::Open("mpi", options)};
}

std::vector<Communicator> InPieces(CommunicatorOptions options) {
  if (options.max_message_bytes == CommunicatorOptions().max_message_bytes) {
    options.max_message_bytes = 40;
  }
  options.compare_arguments = options.compare_arguments.value_or(false);
  return Plain(options);
}

std::vector<Communicator> Queued(CommunicatorOptions options) {
  options.place = Place("sim:1");
  return {Communicator::Open("queued", options, OpenMpi())};
}

// It comes first, so that it is what loads MPI.
TEST(Mpi, LeavesTheProgramsSignalHandlersAlone) {
  const auto dispositions = [] {
    std::vector<void*> handlers;
    for (int number = 1; number < SIGRTMIN; ++number) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      handlers.push_back(reinterpret_cast<void*>(action.sa_handler));
    }
    stack_t stack{};
    sigaltstack(nullptr, &stack);
    handlers.push_back(stack.ss_sp);
    return handlers;
  };
  std::signal(SIGHUP, [](int) {});
  const std::vector<void*> before = dispositions();
  ASSERT_EQ(CollectiveEngineRegistry().Find("mpi"), nullptr);
  OpenMpi().Barrier(Context());
  EXPECT_EQ(dispositions(), before);
}

TEST(Mpi, TheRanksAndTheirLauncherListenOnlyOnLoopback) {
  namespace fs = std::filesystem;
  const Communicator comm = OpenMpi();
  std::set<std::string> descriptors;
  for (const pid_t process : {getpid(), getppid()}) {
    for (const auto& file : fs::directory_iterator(StrCat("/proc/", process, "/fd"))) {
      std::error_code closed;
      descriptors.insert(fs::read_symlink(file, closed));
    }
  }
  std::vector<std::string> addresses;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string line; std::getline(table, line);) {
      std::istringstream words(line);
      const std::vector<std::string> cells(std::istream_iterator<std::string>(words), {});
      if (cells[3] == "0A" && descriptors.contains(StrCat("socket:[", cells[9], ']'))) {
        addresses.push_back(cells[1].substr(0, cells[1].find(':')));
      }
    }
  }
  EXPECT_FALSE(addresses.empty());
  EXPECT_THAT(addresses,
              testing::Each(testing::AnyOf("0100007F", "00000000000000000000000001000000")));
}

TEST(Mpi, ANanOnAnyRankIsTheMinimumAndTheMaximum) {
  const Communicator comm = OpenMpi();
  Doubles values(comm.size() + 1, -kInf);
  values[comm.rank()] = kNan;
  Doubles expected(comm.size(), kNan);
  expected.push_back(-kInf);
  for (const DataType dtype : kFloatTypes) {
    for (const Reduction reduction : {Reduction::kMin, Reduction::kMax}) {
      const DenseTensor x = TensorOf(Context(), values, dtype);
      comm.AllReduce(Context(), x, reduction);
      EXPECT_TRUE(Holds(x, expected));
    }
  }
}

TEST(Mpi, BothEndsLearnOfAMismatchedTransfer) {
  const Communicator comm = OpenMpi();
  const Context ctx;
  const auto transfer = [&](const DenseTensor& target) {
    comm.Group([&] {
      if (comm.rank() == 0) comm.Send(ctx, TensorOf(ctx, {1, 2, 3}), comm.size() - 1);
      if (comm.rank() == comm.size() - 1) comm.Receive(ctx, target, 0);
    });
  };
  if (comm.rank() != 0 && comm.rank() != comm.size() - 1) return;
  for (const DenseTensor& target : {Zeros(ctx, {0}), Zeros(ctx, {2}), Zeros(ctx, {4}),
                                    Zeros(ctx, {5}), Zeros(ctx, {3}, DataType::kInt32)}) {
    LODEN_EXPECT_ERROR(transfer(target), kInvalidArgument,
                       StrCat("rank 0 sends 3 float32 elements, but rank ", comm.size() - 1,
                              " expects ", target.numel(), ' ', target.dtype()));
    EXPECT_TRUE(Holds(target, Doubles(target.numel())));
  }
  const DenseTensor fitting = Zeros(ctx, {3});
  transfer(fitting);
  if (comm.rank() == comm.size() - 1) {
    EXPECT_TRUE(Holds(fitting, {1, 2, 3}));
  }
}

TEST(Mpi, RefusesOptionsThatItCannotMeet) {
  LODEN_EXPECT_ERROR(Communicator::Open("mpi", {.place = Place("sim:0")}), kInvalidArgument,
                     "MPI works on the CPU");
  LODEN_EXPECT_ERROR(Communicator::Open("mpi", {.size = 2}), kInvalidArgument, "its launcher");
  LODEN_EXPECT_ERROR(Communicator::Open("mpi", {.max_message_bytes = 0}), kOutOfRange, "not 0");
  LODEN_EXPECT_ERROR(Communicator::MakeId("mpi"), kInvalidArgument, "has no ids");
}

INSTANTIATE_TEST_SUITE_P(, Collectives,
                         testing::Values(World{"mpi", Plain}, World{"mpi_in_pieces", InPieces},
                                         World{"mpi_through_the_host", Plain, "sim:0"},
                                         World{"queued_on_sim", Queued}),
                         testing::PrintToStringParamName());

// Each of these needs a job of its own.

TEST(Alone, TimesOutWhenARankNeverComes) {
  const Communicator comm = OpenMpi();
  const Communicator spare = OpenMpi();
  if (comm.rank() == 0) {
    comm.set_timeout(milliseconds(100));
    LODEN_EXPECT_ERROR(comm.AllReduce(Context(), Zeros(Context(), {3})), kDevice,
                       "all_reduce: MPI timed out after 100 ms");
    LODEN_EXPECT_ERROR(comm.Barrier(Context()), kDevice, "was aborted");
    const Communicator other = *spare.Split(0);
    const std::jthread aborter([&] {
      std::this_thread::sleep_for(milliseconds(50));
      other.Abort();
    });
    LODEN_EXPECT_ERROR(other.Receive(Context(), Zeros(Context(), {3}), 1), kDevice, "was aborted");
    std::cout << (HasFailure() ? "wrong errors" : "rank 0 gave up") << '\n' << std::flush;
  } else {
    const std::optional<Communicator> other = spare.Split(0);
    pause();  // Until mpirun ends the job.
  }
}

// `end` ends the last rank while the others wait for it, with no deadline in sight.
void LoseARank(void (*end)()) {
  const Communicator comm = Communicator::Open("mpi", {.timeout = milliseconds::max()});
  comm.Barrier(Context());
  if (comm.rank() == comm.size() - 1) end();
  comm.Barrier(Context());
}

TEST(Alone, ARankFails) {
  LoseARank([] { std::exit(7); });
}
TEST(Alone, ARankIsKilled) {
  LoseARank([] { std::raise(SIGKILL); });
}

TEST(Alone, TheProgramOwnsMpi) {
  LoadPluginsForBackend("mpi");
  static void* const mpi = dlopen("libmpi.so.40", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  ASSERT_NE(mpi, nullptr);
  reinterpret_cast<int (*)(int*, char***)>(dlsym(mpi, "MPI_Init"))(nullptr, nullptr);
  // It runs after any exit handler of Loden's. To finalise twice is fatal.
  std::atexit([] { reinterpret_cast<int (*)()>(dlsym(mpi, "MPI_Finalize"))(); });
  const Communicator comm = OpenMpi();
  EXPECT_TRUE(Holds(comm.AllGather(Context(), TensorOf(Context(), {1.0 * comm.rank()})), {0, 1}));
}

// More elements than MPI can count.
TEST(Alone, MovesMoreThanTwoGibibytes) {
  const Communicator comm = Communicator::Open("mpi");
  const DenseTensor x = Empty(Context(), {(int64_t{1} << 31) + 5}, DataType::kBool);
  const std::span<bool> flags = x.HostWrite<bool>();
  flags.back() = flags[1 << 30] = comm.rank() == 0;
  flags[flags.size() - 2] = comm.rank() != 0;
  comm.Broadcast(Context(), x);
  EXPECT_TRUE(flags.back() && flags[1 << 30] && !flags[flags.size() - 2]);
}

}  // namespace
}  // namespace loden::test

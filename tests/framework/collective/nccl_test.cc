// NCCL, with a rank on each GPU of this machine.

#include <unistd.h>

#include <cstdlib>
#include <future>
#include <iostream>
#include <thread>

#include "loden/framework/collective/cuda/nccl_check.h"
#include "loden/framework/graph.h"
#include "loden/tests/framework/collective/suite.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {
namespace {

using std::chrono::milliseconds;

class OnThisMachineOnly : public testing::Environment {
  void SetUp() override {
    setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/1);
    setenv("NCCL_NET", "Socket", 1);
    setenv("NCCL_NET_PLUGIN", "none", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
    setenv("NCCL_RAS_ENABLE", "0", 1);
    unsetenv("NCCL_COMM_ID");
    setenv("NCCL_DEBUG", "WARN", 0);
    alarm(280);  // Ends the program if NCCL hangs where no timeout reaches.
    int version = 0;
    LODEN_CUDA_CHECK(ncclGetVersion(&version));
    std::cout << "NCCL " << version << ", with " << Place::AllOf("cuda").size() << " ranks" << '\n'
              << std::flush;
  }
};
const auto* const kEnvironment = testing::AddGlobalTestEnvironment(new OnThisMachineOnly);

std::vector<Communicator> OnEveryGpu(const CommunicatorOptions& options) {
  const std::vector<Place> gpus = Place::AllOf("cuda");
  LODEN_REQUIRE(!gpus.empty(), kNotFound, "no device cuda:0");
  return Communicator::OpenOnEach("nccl", gpus, options);
}

INSTANTIATE_TEST_SUITE_P(, Collectives, testing::Values(World{"nccl", OnEveryGpu}),
                         testing::PrintToStringParamName());

TEST(Plugin, ItsStatusesAreCheckedAsTheRuntimesAre) {
  LODEN_EXPECT_ERROR(LODEN_CUDA_CHECK(ncclGetVersion(nullptr)), kDevice,
                     "ncclGetVersion failed with NCCL error 4: invalid argument");
  LODEN_EXPECT_ERROR(LODEN_CUDA_CHECK(cudaErrorInvalidValue), kDevice, "invalid argument");
  EXPECT_NO_THROW(LODEN_CUDA_CHECK(ncclInProgress));
}

TEST(Plugin, IsFoundByNameWithOrWithoutADriver) {
  LODEN_EXPECT_ERROR(Communicator::Open("nccl"), kInvalidArgument,
                     "NCCL works on a GPU, not on cpu");
}

class Nccl : public testing::Test {
 protected:
  void SetUp() override {
    if (Place::AllOf("cuda").empty()) GTEST_SKIP() << "no device cuda:0";
  }
};

TEST_F(Nccl, RefusesAMangledIdAndAnotherPlacesContext) {
  const Place gpu("cuda:0");
  LODEN_EXPECT_ERROR(Communicator::Open("nccl", {.place = gpu, .id = "cut"}), kInvalidArgument,
                     "has 128 bytes");
  const Communicator comm = Communicator::Open("nccl", {.place = gpu, .timeout = kPatience});
  LODEN_EXPECT_ERROR(comm.Barrier(Context()), kInvalidArgument, "is for cuda:0");
}

TEST_F(Nccl, AGraphReplaysACollective) {
  const Context ctx("cuda:0");
  const Communicator comm =
      Communicator::Open("nccl", {.place = ctx.place(), .timeout = kPatience});
  const DenseTensor x = Zeros(ctx, {3});
  const DenseTensor mean = Zeros(ctx, {3});
  comm.AllReduce(ctx, mean, x, Reduction::kMean);
  Graph graph(ctx, [&](const Context& on) { comm.AllReduce(on, mean, x, Reduction::kMean); });
  Copy(ctx, x, TensorOf(ctx, {1, 2, 3}));
  graph.Replay();
  EXPECT_TRUE(Holds(mean, {1, 2, 3}));
}

TEST_F(Nccl, OverdueWorkIsAbortedAndItsWaitThrows) {
  const Context ctx = Context("cuda:0").WithNewStream();
  const Communicator comm =
      Communicator::Open("nccl", {.place = ctx.place(), .timeout = kPatience});
  const DenseTensor x = TensorOf(ctx, {1, 2, 3});
  comm.AllReduce(ctx, x);
  comm.Barrier(ctx);

  std::promise<void> release;
  ctx.stream().Enqueue([gate = release.get_future().share()] { gate.wait_for(kPatience / 3); });
  comm.AllReduce(ctx, x);
  comm.set_timeout(milliseconds(200));
  const auto wait_for_failure = [&] {
    for (int i = 0; i < 1000; ++i) {
      comm.ThrowIfFailed();
      std::this_thread::sleep_for(milliseconds(10));
    }
  };
  LODEN_EXPECT_ERROR(wait_for_failure(), kDevice, "timed out after 200 ms");
  release.set_value();
  LODEN_EXPECT_ERROR(ctx.Synchronize(), kDevice, "all_reduce: a queued call timed out");
  EXPECT_TRUE(Holds(TensorOf(ctx, {4}), {4}));
}

TEST_F(Nccl, OpeningTimesOutWhenARankNeverComes) {
  const CommunicatorOptions options{.place = Place("cuda:0"),
                                    .size = 2,
                                    .id = Communicator::MakeId("nccl"),
                                    .timeout = milliseconds(2000)};
  LODEN_EXPECT_ERROR(Communicator::Open("nccl", options), kDevice, "opening NCCL timed out");
}

}  // namespace
}  // namespace loden::test

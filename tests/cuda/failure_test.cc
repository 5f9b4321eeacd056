// Each thing that can go wrong gives a clear result and no crash.

#include <cstdlib>
#include <iostream>
#include <optional>

#include "loden/framework/graph.h"
#include "loden/memory/allocators/driver_pool_allocator.h"
#include "loden/tests/cuda/own_kernels.h"
#include "loden/tests/cuda/support.h"

namespace loden::test {
namespace {

using Failure = OnCuda;

// Made before CUDA is, and so destroyed after it.
std::vector<DenseTensor> static_tensors;
std::optional<Graph> static_graph;
thread_local DenseTensor thread_tensor;

// Runs `body` in a new run of this program. That must exit normally, and print `expected`, which a
// thrown Error's message may supply.
void ExpectOfNewProcess(const std::function<void()>& body, const std::string& expected) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    alarm(60);
    try {
      body();
    } catch (const Error& error) {
      std::cerr << error.what() << '\n';
    }
    std::exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), expected);
}

// Sets a variable for the processes that start during its life.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* outer = std::getenv(name)) outer_ = outer;
    setenv(name, value, 1);
  }
  ~ScopedVariable() { outer_ ? setenv(name_, outer_->c_str(), 1) : unsetenv(name_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> outer_;
};

TEST(NoDevice, IsAnErrorThatSaysSoWithOrWithoutADriver) {
  const ScopedVariable hidden("CUDA_VISIBLE_DEVICES", "-1");
  ExpectOfNewProcess([] { Context("cuda:0"); }, "no device cuda:0: the back end finds 0 devices");
}

TEST(NoDevice, ANumberOutOfRangeIsNamed) {
  const int count = static_cast<int>(Place::AllOf("cuda").size());
  LODEN_EXPECT_ERROR(Place("cuda", count), kNotFound, StrCat("no device cuda:", count));
  LODEN_EXPECT_ERROR(Place("cuda:-1"), kNotFound, StrCat("finds ", count));
}

TEST(NoCode, TheErrorNamesTheFlagToBuildWith) {
  if (Place::AllOf("cuda").empty()) GTEST_SKIP() << "this machine has no CUDA device";
  const ScopedVariable no_machine_code("CUDA_FORCE_PTX_JIT", "1");
  const ScopedVariable no_ptx("CUDA_DISABLE_PTX_JIT", "1");
  const ScopedVariable no_cache("CUDA_CACHE_DISABLE", "1");
  ExpectOfNewProcess([] { Context("cuda:0"); }, "--cuda_archs=[0-9]+");
}

TEST_F(Failure, OutOfMemoryLeavesTheDeviceUsable) {
  size_t free = 0;
  size_t total = 0;
  LODEN_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  for (const std::shared_ptr<Allocator>& allocator : std::vector<std::shared_ptr<Allocator>>{
           Cache(place()), System(place()), std::make_shared<DriverPoolAllocator>(place())}) {
    const Context ctx(place(), {.allocator = allocator});
    LODEN_EXPECT_ERROR(allocator->Allocate(2 * total, kDefaultAlignment, ctx.stream()),
                       kOutOfMemory, "out of memory on cuda:0");
    EXPECT_EQ(allocator->Stats().reserved_bytes, 0);
    EXPECT_THAT(ToVector<float>(PlusOne(ctx, Zeros(ctx, {10}))), Each(1));
  }
}

TEST_F(Failure, ARefusedLaunchIsThrownAtOnceAndOnlyOnce) {
  const DenseTensor x = Zeros(ctx_, {10});
  LODEN_EXPECT_ERROR(PlusOne(ctx_, x, 4096), kDevice, "launch");
  EXPECT_THAT(ToVector<float>(PlusOne(ctx_, x)), Each(1));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(Failure, AnIllegalAddressIsThrownByTheNextWaitAndTensorsCanStillBeDropped) {
  ExpectOfNewProcess(
      [&] {
        static_tensors.push_back(Zeros(ctx_, {10}));
        const Context other(place(), {Stream::Create(place()), Cache(place())});
        const DenseTensor shared = Clone(other, static_tensors[0]);
        const DenseTensor y = PlusOne(ctx_, shared);
        WriteToNull(ctx_);
        ToVector<float>(y);
      },
      "failed with cudaErrorIllegalAddress");
}

TEST_F(Failure, AForkedChildIsToldWhyAndMayDropWhatItInherited) {
  const Context pooled(place(), {.allocator = std::make_shared<DriverPoolAllocator>(place())});
  std::vector tensors = {Zeros(ctx_, {10}), Zeros(pooled, {10})};
  std::optional<Graph> graph(std::in_place, ctx_,
                             [&](const Context& on) { Copy(on, tensors[0], tensors[1]); });
  InChildProcess([&] {
    LODEN_EXPECT_ERROR(PlusOne(ctx_, tensors[0]), kDevice, "fork()");
    LODEN_EXPECT_ERROR(ToVector<float>(tensors[0]), kDevice, "fork()");
    LODEN_EXPECT_ERROR(graph->Replay(), kDevice, "fork()");
    graph.reset();
    tensors.clear();
    ctx_ = Context();
    EXPECT_THAT(ToVector<float>(Zeros(ctx_, {10})), Each(0));
  });
  EXPECT_THAT(ToVector<float>(PlusOne(ctx_, tensors[0])), Each(1));
}

TEST_F(Failure, ExitIsCleanWithTensorsAliveAndWorkQueued) {
  ExpectOfNewProcess(
      [&] {
        const Context other = ctx_.WithNewStream();
        for (const auto& allocator : std::vector<std::shared_ptr<Allocator>>{
                 Cache(place()), System(place()), std::make_shared<DriverPoolAllocator>(place())}) {
          static_tensors.push_back(Zeros(Context(place(), {ctx_.stream(), allocator}), {1 << 20}));
          PlusOne(other, static_tensors.back());
        }
        static const DenseTensor kMadeAfterCuda = Zeros(ctx_, {10});
        static_graph.emplace(ctx_, [](const Context& on) { PlusOne(on, kMadeAfterCuda); });
        OnThreads(1, [&](int /*thread*/) { thread_tensor = PlusOne(other, kMadeAfterCuda); });
        Delay(ctx_.stream());
        static_graph->Replay();
        thread_tensor = To(ctx_, FromVector(Floats(1 << 20)));
        std::cerr << "reached the end\n";
      },
      "reached the end");
}

}  // namespace
}  // namespace loden::test

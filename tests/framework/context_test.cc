// Contexts: what can be lent to one, and how the work of several fits together.

#include "loden/framework/context.h"

#include <cstdlib>

#include "loden/memory/allocators/limit_allocator.h"
#include "loden/memory/default_allocator.h"
#include "loden/tests/core/support.h"
#include "loden/tests/kit/counting_pool.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/tensors.h"
#include "test_operators.h"

namespace loden::test {
namespace {

DenseTensor Twice(const Context& ctx, const DenseTensor& x) { return affine(ctx, x, 2, {}); }

TEST(Context, RefusesPartsOfAnotherPlace) {
  LODEN_EXPECT_ERROR(Context(Sim(0), {.stream = Stream::Create(Sim(1))}), kInvalidArgument,
                     "for sim:0 cannot use a stream of sim:1");
  LODEN_EXPECT_ERROR(Context(Sim(0), {.allocator = DefaultAllocator()}), kInvalidArgument,
                     "an allocator for cpu");
  LODEN_EXPECT_ERROR(Context("tpu"), kNotFound, "tpu");
}

TEST(Context, DerivedOnesKeepWhatWasLent) {
  const Context ctx(Sim(), {.allocator = std::make_shared<LimitAllocator>(DefaultAllocator(Sim())),
                            .thread_pool = MakeThreadPool(1)});
  EXPECT_NE(ctx.WithNewStream().stream(), ctx.stream());
  EXPECT_EQ(&ctx.WithNewStream().allocator(), &ctx.allocator());
  EXPECT_EQ(&ctx.At(Place()).thread_pool(), &ctx.thread_pool());
  EXPECT_EQ(ctx.At(Sim()).stream(), ctx.stream());
}

TEST(Context, QueuesOnAForeignStreamThatTensorsOutlive) {
  Backend& backend = Sim().backend();
  const NativeStream native = backend.CreateStream(0);
  DenseTensor result;
  {
    const Context ctx(Sim(), {.stream = Stream::Adopt(Sim(), native.handle)});
    EXPECT_EQ(ctx.stream().native().handle, native.handle);
    result = Twice(ctx, TensorOf(ctx, {1, 2}));
  }
  backend.DestroyStream(native);
  EXPECT_TRUE(Holds(result, {2, 4}));
}

TEST(Context, TakesResultsFromItsAllocator) {
  for (const Place place : {Place(), Sim()}) {
    const DenseTensor x = Zeros(Context(place), {100});
    const Context ctx(
        place, {.allocator = std::make_shared<LimitAllocator>(DefaultAllocator(place), 500)});
    const DenseTensor first = Twice(ctx, x);
    EXPECT_EQ(ctx.allocator().Stats().allocated_bytes, 400);
    EXPECT_THAT([&] { Twice(ctx, x); },
                testing::ThrowsMessage<OutOfMemory>(testing::StartsWith("test::affine: ")));
  }
}

TEST(Context, RunsCpuWorkOnItsPoolEvenForADevice) {
  const auto pool = std::make_shared<CountingPool>();
  const Context cpu(Place(), {.thread_pool = pool});
  const DenseTensor x = Zeros(cpu, {300, 300});
  Twice(cpu, x);
  EXPECT_GT(pool->TakeCount(), 0);
  To(cpu.At(Sim()), x.Transpose());
  EXPECT_GT(pool->TakeCount(), 0);
  Twice(cpu, x.Select(0, 0));
  EXPECT_EQ(pool->TakeCount(), 0);
}

// A gate holds the first stream, so a missing wait would give wrong values as well as a report.
class TwoStreams : public testing::Test {
 protected:
  TwoStreams() { first_.Synchronize(); }

  const Context first_ = Context("sim").WithNewStream();
  const Context second_ = first_.WithNewStream();
  DenseTensor x_ = TensorOf(first_, {1, 2});
};

TEST_F(TwoStreams, OneStreamPaysNoEventAndNoWait) {
  const Meter meter;
  for (int i = 0; i < 3; ++i) accumulate(first_, x_, Twice(first_, x_));
  const sim::Counters counters = meter.Read();
  EXPECT_EQ(counters.launches, 6);
  EXPECT_EQ(counters.events + counters.stream_waits + counters.host_waits, 0);
  EXPECT_TRUE(Holds(x_, {27, 54}));
}

TEST_F(TwoStreams, AReadWaitsForAWrite) {
  sim::Gate gate(first_.stream());
  accumulate(first_, x_, x_);
  const DenseTensor y = Twice(second_, x_);
  gate.Open();
  EXPECT_TRUE(Holds(y, {4, 8}));
}

TEST_F(TwoStreams, AWriteWaitsForARead) {
  sim::Gate gate(first_.stream());
  const DenseTensor y = Twice(first_, x_);
  accumulate(second_, x_, x_);
  gate.Open();
  EXPECT_TRUE(Holds(x_, {2, 4}));
  EXPECT_TRUE(Holds(y, {2, 4}));
}

TEST_F(TwoStreams, ADroppedTensorIsNotReusedUnderItsReader) {
  sim::Gate gate(second_.stream());
  const DenseTensor y = Twice(second_, x_);
  x_ = {};
  const DenseTensor fresh = TensorOf(first_, {7, 7});
  gate.Open();
  EXPECT_TRUE(Holds(fresh, {7, 7}));
  EXPECT_TRUE(Holds(y, {2, 4}));
}

TEST_F(TwoStreams, TheHostMayOverwriteWhatItHasUploaded) {
  const DenseTensor host = FromVector<float>({1, 1});
  sim::Gate gate(first_.stream());
  const DenseTensor uploaded = To(first_, host);
  host.HostWrite<float>()[1] = -1;
  gate.Open();
  EXPECT_TRUE(Holds(uploaded, {1, 1}));
}

TEST_F(TwoStreams, ManyThreadsAndStreamsReadOneTensor) {
  const sim::ScopedOptions delays({.max_delay = std::chrono::microseconds(100), .delay_seed = 1});
  OnThreads(4, [&](int /*thread*/) {
    const Context own = first_.WithNewStream();
    DenseTensor total = Zeros(own, {2});
    for (int i = 0; i < 20; ++i) accumulate(own, total, x_);
    EXPECT_TRUE(Holds(total, {20, 40}));
  });
}

class QueuedFailure : public TwoStreams {
 protected:
  static constexpr std::string_view kMessage = "test::take: index 5 is out of range for 2 rows";

  DenseTensor TakeABadRow() const { return take(first_, x_, To(first_, FromVector<int64_t>({5}))); }
};

TEST_F(QueuedFailure, IsThrownOnceByTheNextWaitWithItsOperatorsName) {
  const DenseTensor spoiled = TakeABadRow();
  LODEN_EXPECT_ERROR(ValuesOf(spoiled), kOutOfRange, kMessage);
  EXPECT_TRUE(Holds(Twice(first_, x_), {2, 4}));
}

TEST_F(QueuedFailure, FollowsItsResultToAnotherStream) {
  const DenseTensor spoiled = Twice(second_, TakeABadRow());
  LODEN_EXPECT_ERROR(ValuesOf(spoiled), kOutOfRange, kMessage);
}

TEST_F(QueuedFailure, KeepsItsNameWhenAnotherOperatorIsTheOneThatWaits) {
  const DenseTensor downloading = Empty(Context(), {1});
  Copy(first_, downloading, TakeABadRow());
  LODEN_EXPECT_ERROR(Twice(Context(), downloading), kOutOfRange, kMessage);
}

TEST_F(QueuedFailure, CanBePolledForAfterANativeWait) {
  TakeABadRow();
  Sim().backend().Synchronize(first_.stream().native());
  LODEN_EXPECT_ERROR(first_.stream().ThrowIfFailed(), kOutOfRange, kMessage);
}

TEST(Process, AForkedChildHasThreadsButNoDevice) {
  if (kUnderTsan) GTEST_SKIP() << "TSan cannot start threads in the child of a threaded process";
  const Context cpu(Place(), {.thread_pool = MakeThreadPool(3)});
  const Context sim("sim");
  const DenseTensor x = TensorOf(cpu, Iota(100'000));
  const DenseTensor on_sim = To(sim, x);
  const Doubles expected = ValuesOf(Twice(cpu, x));
  InChildProcess([&] {
    EXPECT_TRUE(Holds(Twice(cpu, x), expected));
    LODEN_EXPECT_ERROR(Twice(sim, on_sim), kDevice, "fork()");
    LODEN_EXPECT_ERROR(ValuesOf(on_sim), kDevice, "fork()");
  });
}

[[noreturn]] void ExitWithLiveTensors() {
  // Made first, so destroyed after all that the library makes.
  static std::vector<LoDTensor> statics;
  thread_local std::vector<LoDTensor> thread_locals;
  for (const Context& ctx : {Context(), Context("sim"), Context("sim:1").WithNewStream()}) {
    const LoDTensor x(Twice(ctx, Zeros(ctx, {100'000})), LoD::FromLengths({{1}, {100'000}}));
    statics.push_back(x);
    thread_locals.push_back(lengths(ctx, x));
  }
  std::exit(0);
}

TEST(Process, ExitsCleanlyWithLiveTensorsAndQueuedWork) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (int run = 0; run < 5; ++run)
    EXPECT_EXIT(ExitWithLiveTensors(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace loden::test

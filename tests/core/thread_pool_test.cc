#include "loden/core/thread_pool.h"

#include <gmock/gmock.h>

#include <atomic>
#include <latch>

#include "loden/tests/core/support.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {
namespace {

void ExpectEachIndexOnce(ThreadPool& pool, int count) {
  std::vector<int> calls(count);
  pool.ParallelFor(count, [&](int64_t index) { ++calls[index]; });
  EXPECT_EQ(calls, std::vector<int>(count, 1));
}

// Ends only if that many threads work on the loop at once.
void ExpectAllThreadsToMeet(ThreadPool& pool) {
  std::latch all(pool.size());
  pool.ParallelFor(pool.size(), [&](int64_t /*index*/) { all.arrive_and_wait(); });
}

class OwnPool : public testing::TestWithParam<int> {
 protected:
  const std::shared_ptr<ThreadPool> pool_ = MakeThreadPool(GetParam());
};
INSTANTIATE_TEST_SUITE_P(, OwnPool, testing::Values(1, 2, 5), testing::PrintToStringParamName());

TEST_P(OwnPool, CallsEachIndexOnce) {
  for (const int count : {0, 1, 2, 6, 7, 1000}) ExpectEachIndexOnce(*pool_, count);
}

TEST_P(OwnPool, UsesAllItsThreads) {
  for (int loop = 0; loop < 20; ++loop) ExpectAllThreadsToMeet(*pool_);
}

TEST_P(OwnPool, LoopsNestAndComeFromManyThreads) {
  OnThreads(3, [&](int /*thread*/) {
    pool_->ParallelFor(20, [&](int64_t /*index*/) { ExpectEachIndexOnce(*pool_, 50); });
  });
}

TEST_P(OwnPool, RethrowsTheFailureWithTheLowestIndex) {
  const auto body = [](int64_t index) {
    LODEN_REQUIRE(index % 30 != 29, kOutOfRange, "at ", index);
  };
  for (int loop = 0; loop < 20; ++loop) {
    LODEN_EXPECT_ERROR(pool_->ParallelFor(100, body), kOutOfRange, "at 29");
  }
  ExpectEachIndexOnce(*pool_, 100);
}

TEST_P(OwnPool, RunsAScheduledTask) {
  const auto ran = std::make_shared<std::latch>(1);
  pool_->Schedule([ran] { ran->count_down(); });
  ran->wait();
}

TEST_P(OwnPool, HasThreadsAgainInAForkedChild) {
  if (kUnderTsan) GTEST_SKIP() << "TSan cannot start threads in the child of a threaded process";
  ExpectAllThreadsToMeet(*pool_);
  InChildProcess([&] {
    ExpectAllThreadsToMeet(*pool_);
    ExpectEachIndexOnce(*pool_, 100);
  });
  ExpectAllThreadsToMeet(*pool_);
}

TEST(OwnPoolSize, IsChecked) {
  LODEN_EXPECT_ERROR(MakeThreadPool(0), kInvalidArgument, "not 0");
  EXPECT_GE(DefaultThreadPool()->size(), 1);
}

// An embedder's pool that is too busy to start anything, and then refuses more.
struct BusyPool final : ThreadPool {
  int size() const override { return 4; }
  void Schedule(std::function<void()> task) override {
    LODEN_REQUIRE(queued.size() < 4, kFailedPrecondition, "the queue is full");
    queued.push_back(std::move(task));
  }

  std::vector<std::function<void()>> queued;
};

TEST(ForeignPool, ALoopEndsWithoutItAndLateTasksDoNothing) {
  BusyPool pool;
  ExpectEachIndexOnce(pool, 100);
  EXPECT_EQ(pool.queued.size(), 3);
  int calls = 0;
  LODEN_EXPECT_ERROR(pool.ParallelFor(10, [&](int64_t) { ++calls; }), kFailedPrecondition, "full");
  for (const auto& task : pool.queued) task();
  EXPECT_EQ(calls, 10);
}

struct SpawningPool final : ThreadPool {
  int size() const override { return 3; }
  void Schedule(std::function<void()> task) override { threads.emplace_back(std::move(task)); }

  std::vector<std::jthread> threads;
};

TEST(ForeignPool, ItsThreadsDoTheWork) {
  SpawningPool pool;
  ExpectAllThreadsToMeet(pool);
  ExpectEachIndexOnce(pool, 1000);
}

}  // namespace
}  // namespace loden::test

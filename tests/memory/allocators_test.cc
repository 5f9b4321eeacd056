// What each allocator adds to the conformance suite. The cache has a file of its own.

#include <fcntl.h>
#include <gmock/gmock.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <latch>

#include "loden/memory/allocators/arena_allocator.h"
#include "loden/memory/allocators/debug_allocator.h"
#include "loden/memory/allocators/function_allocator.h"
#include "loden/memory/allocators/limit_allocator.h"
#include "loden/memory/allocators/retry_allocator.h"
#include "loden/memory/allocators/shared_memory_allocator.h"
#include "loden/memory/default_allocator.h"
#include "loden/memory/memory_scope.h"
#include "loden/memory/mixed_vector.h"
#include "loden/memory/sanitizer.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/memory/support.h"

namespace loden::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

TEST(FormatBytes, UsesBinaryUnits) {
  EXPECT_EQ(FormatBytes(1023), "1023 B");
  EXPECT_EQ(FormatBytes(kKiB), "1.0 KiB");
  EXPECT_EQ(FormatBytes(3 * kMiB / 2), "1.5 MiB");
  EXPECT_EQ(FormatBytes(~size_t{0}), "16.0 EiB");
}

TEST(SystemAllocator, StartsLargeHostBlocksOnAHugePage) {
  EXPECT_EQ(AddressOf(System()->Allocate(2 * kMiB)) % (2 * kMiB), 0);
}

TEST(SystemAllocator, FreesLaterRatherThanBlock) {
  const auto system = System(Sim());
  const Stream stream = Stream::Create(Sim());
  sim::Gate slow(stream);
  LaunchFill(stream, *system->Allocate(kKiB), 1);
  EXPECT_EQ(system->Stats().allocated_bytes, kKiB);
  slow.Open();
  EXPECT_TRUE(Eventually([&] { return system->Stats().allocated_bytes == 0; }));
}

TEST(FunctionAllocator, PassesRequestsOnAndChecksTheAnswers) {
  alignas(64) static std::byte memory[128];
  std::byte* answer = memory;
  std::vector<std::pair<void*, size_t>> freed;
  FunctionAllocator allocator(
      Place(), [&](size_t, size_t, const Stream&) { return answer; },
      [&](void* data, size_t bytes) { freed.emplace_back(data, bytes); });
  EXPECT_EQ(allocator.Allocate(10)->UnorderedData(), memory);
  answer = memory + 1;
  LODEN_EXPECT_ERROR(allocator.Allocate(20), kInvalidArgument, "for an alignment of 64");
  answer = nullptr;
  LODEN_EXPECT_ERROR(allocator.Allocate(30), kOutOfMemory, "asked for 30 B");
  EXPECT_THAT(freed, ElementsAre(FieldsAre(&memory[0], 10), FieldsAre(&memory[1], 20)));
  LODEN_EXPECT_ERROR(FunctionAllocator(Place(), nullptr, nullptr), kInvalidArgument, "both");
}

TEST(SharedMemoryAllocator, AChildMapsABlockFromTheCacheAbove) {
  const auto shared = std::make_shared<SharedMemoryAllocator>();
  CachingAllocator cache(shared);
  const auto neighbour = cache.Allocate(5000);
  const auto block = cache.Allocate(100);
  FillBytes(Stream(), *neighbour, 0, 5000, 9);
  FillBytes(Stream(), *block, 0, 100, 1);
  const SharedMemoryHandle handle = shared->HandleOf(*block);
  InChildProcess([&] {
    const auto mapped = MapSharedMemory(handle);
    EXPECT_NE(ftruncate(handle.fd, 0), 0);
    close(handle.fd);
    EXPECT_NE(AddressOf(mapped), AddressOf(block));
    EXPECT_EQ(Download(*mapped), Bytes(100, 1));
    FillBytes(Stream(), *mapped, 0, 100, 2);
  });
  EXPECT_TRUE(Holds(*block, 2));
  EXPECT_TRUE(Holds(*neighbour, 9));
}

TEST(SharedMemoryAllocator, ChecksHandlesAndClosesThem) {
  SharedMemoryAllocator shared;
  auto block = shared.Allocate(100);
  const int fd = shared.HandleOf(*block).fd;
  LODEN_EXPECT_ERROR(shared.HandleOf(*System()->Allocate(1)), kInvalidArgument, "does not come");
  LODEN_EXPECT_ERROR(MapSharedMemory({fd, 1, 100}), kOutOfRange, "do not fit");
  LODEN_EXPECT_ERROR(MapSharedMemory({-1, 0, 1}), kInvalidArgument, "descriptor -1");
  block.reset();
  EXPECT_EQ(fcntl(fd, F_GETFD), -1);
}

TEST(ArenaAllocator, EqualStepsGetEqualAddressesWithNoUpstreamCallOrEvent) {
  const auto system = System(Sim());
  const Stream stream = Stream::Create(Sim());
  ArenaAllocator arena(system, kKiB);
  const auto step = [&] {
    std::vector<uintptr_t> addresses;
    for (size_t bytes = 1; bytes < kMiB; bytes *= 3) {
      const auto piece = arena.Allocate(bytes, kDefaultAlignment, stream);
      LaunchFill(stream, *piece, 1);
      addresses.push_back(AddressOf(piece));
    }
    arena.Reset();
    return addresses;
  };
  step();
  const std::vector<uintptr_t> settled = step();
  const Meter meter;
  EXPECT_EQ(step(), settled);
  EXPECT_EQ(step(), settled);
  EXPECT_EQ(meter.Read().allocations, 0);
  EXPECT_EQ(meter.Read().events, 0);
}

TEST(ArenaAllocator, APieceThatOutlivesItsStepStaysValid) {
  ArenaAllocator arena(System());
  const auto survivor = arena.Allocate(100);
  FillBytes(Stream(), *survivor, 0, 100, 1);
  arena.Reset();
  FillBytes(Stream(), *arena.Allocate(100), 0, 100, 2);
  EXPECT_TRUE(Holds(*survivor, 1));
}

TEST(LimitAllocator, GivesUpToItsLimit) {
  LimitAllocator limit(Cache(), 1000);
  auto first = limit.Allocate(600);
  const auto second = limit.Allocate(400);
  LODEN_EXPECT_ERROR(limit.Allocate(1), kOutOfMemory, "the limit is 1000 B");
  first.reset();
  EXPECT_EQ(limit.Allocate(600)->size(), 600);
  LODEN_EXPECT_ERROR(LimitAllocator(nullptr), kInvalidArgument, "null");
}

TEST(LimitAllocator, HasAnExactPeakWithManyThreads) {
  LimitAllocator measured(Cache());
  std::latch all_held(4);
  OnThreads(4, [&](int /*thread*/) {
    for (int step = 0; step < 1000; ++step) measured.Allocate(100);
    const auto block = measured.Allocate(1000);
    all_held.arrive_and_wait();
  });
  EXPECT_EQ(measured.Stats().peak_allocated_bytes, 4000);
}

class Retrying : public testing::Test {
 protected:
  const std::shared_ptr<Allocator> full_ = std::make_shared<LimitAllocator>(System(), 100);
  std::vector<std::shared_ptr<Allocation>> held_ = {full_->Allocate(50), full_->Allocate(50)};
  std::atomic<int> refusals_ = 0;
};

TEST_F(Retrying, GoesOnWhileTheCallbackFreesSomething) {
  const auto drop_one = [&](size_t /*bytes*/, const OutOfMemory& /*refusal*/) {
    ++refusals_;
    return !held_.empty() && (held_.pop_back(), true);
  };
  RetryAllocator retry(full_, {.on_out_of_memory = drop_one});
  EXPECT_EQ(retry.Allocate(100)->size(), 100);
  EXPECT_EQ(refusals_, 2);
  EXPECT_THROW(retry.Allocate(101), OutOfMemory);
  EXPECT_EQ(refusals_, 3);
}

TEST_F(Retrying, WaitsForAnotherThreadToFree) {
  const auto count = [&](size_t /*bytes*/, const OutOfMemory& /*refusal*/) {
    return ++refusals_ < 0;
  };
  RetryAllocator retry(full_, {.deadline = std::chrono::hours(1), .on_out_of_memory = count});
  const std::jthread other([&] {
    EXPECT_TRUE(Eventually([&] { return refusals_ > 1; }));
    held_.clear();
  });
  EXPECT_EQ(retry.Allocate(100)->size(), 100);
}

TEST_F(Retrying, ThrowsTheLastRefusalAtTheDeadline) {
  RetryAllocator retry(full_, {.deadline = std::chrono::milliseconds(2)});
  LODEN_EXPECT_ERROR(retry.Allocate(1), kOutOfMemory, "the limit is 100 B");
}

TEST(DebugAllocator, FindsWritesOutsideABlockOnHostAndDevice) {
  for (const Place place : {Place(), Sim()}) {
    DebugAllocator debug(Cache(place));
    const Stream stream = Stream::Create(place);
    const MemoryScope scope("step");
    for (const int offset : {-1, 0, 9, 10}) {
      const auto block = debug.Allocate(10, kDefaultAlignment, stream);
      place.backend().Fill(stream.native(), static_cast<char*>(block->Write(stream)) + offset, 0,
                           1);
    }
    EXPECT_THAT(debug.TakeReports(),
                testing::UnorderedElementsAre(
                    "a write before the start of allocation 1 of 10 bytes, made in step",
                    "a write past the end of allocation 4 of 10 bytes, made in step"));
  }
}

TEST(DebugAllocator, PoisonsFreshAndFreedMemory) {
  alignas(64) static uint8_t memory[kKiB];
  DebugAllocator debug(std::make_shared<FunctionAllocator>(
      Place(), [](size_t, size_t, const Stream&) { return memory; }, [](void*, size_t) {}));
  auto block = debug.Allocate(sizeof(float));
  auto* value = static_cast<float*>(block->Write(Stream()));
  EXPECT_TRUE(std::isnan(*value));
  *value = 1;
  block.reset();
  EXPECT_TRUE(std::isnan(*value));
}

TEST(DebugAllocator, ListsWhatIsAlive) {
  DebugAllocator debug(System());
  const auto first = debug.Allocate(1);
  const MemoryScope step("step");
  debug.Allocate(2);
  const MemoryScope forward("forward");
  const auto third = debug.Allocate(3);
  EXPECT_THAT(debug.LiveAllocations(),
              ElementsAre(FieldsAre(1, 1, ""), FieldsAre(3, 3, "step/forward")));
}

class SanitizerDeathTest : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!internal::HasAddressSanitizer()) GTEST_SKIP() << "needs --config=asan";
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }

  static volatile char* BytesOf(const std::shared_ptr<Allocation>& block) {
    return static_cast<char*>(block->Write(Stream()));
  }

  const std::shared_ptr<Allocator> allocator_ =
      GetParam() ? std::make_shared<ArenaAllocator>(System()) : Cache();
};
INSTANTIATE_TEST_SUITE_P(, SanitizerDeathTest, testing::Bool(),
                         [](const auto& test) { return test.param ? "arena" : "cache"; });

TEST_P(SanitizerDeathTest, SeesAnOverrunTowardsALiveNeighbour) {
  for (const size_t bytes : {size_t{61}, size_t{64}, 2 * kMiB}) {
    const auto block = allocator_->Allocate(bytes);
    const auto neighbour = allocator_->Allocate(bytes);
    BytesOf(block)[bytes - 1] = 1;
    EXPECT_DEATH(BytesOf(block)[bytes] = 1, "AddressSanitizer");
  }
}

TEST_P(SanitizerDeathTest, SeesUseAfterFree) {
  volatile char* dangling = BytesOf(allocator_->Allocate(64));
  EXPECT_DEATH(dangling[0] = 1, "AddressSanitizer");
}

// Their destructors run during exit, with work still queued.
struct Survivors {
  void Use() {
    stream = Stream::Create(Sim());
    for (const auto& allocator : {DefaultAllocator(), DefaultAllocator(Sim()), own_cache}) {
      blocks.push_back(allocator->Allocate(kKiB));
      FillBytes(stream, *blocks.back(), 0, kKiB, 1);
    }
    blocks.push_back(System(Sim())->Allocate(kKiB));
    LaunchFill(stream, *blocks.back(), 1);
    vector.push_back(1);
    vector.ReadOn({stream, *own_cache});
  }

  std::vector<std::shared_ptr<Allocation>> blocks;
  MixedVector<int> vector;
  std::shared_ptr<Allocator> own_cache = Cache(Sim());
  Stream stream;
};

[[noreturn]] void ExitWithAllocationsAlive(uint64_t seed) {
  static Survivors in_static;
  thread_local Survivors in_thread;
  const sim::ScopedOptions slow({.max_delay = std::chrono::microseconds(300), .delay_seed = seed});
  OnThreads(2, [](int /*thread*/) {
    thread_local Survivors in_other_thread;
    in_other_thread.Use();
  });
  in_static.Use();
  in_thread.Use();
  std::exit(0);
}

TEST(ExitDeathTest, IsCleanWithStaticAndThreadLocalAllocationsAlive) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (uint64_t seed = 0; seed < (kUnderTsan ? 2 : 20); ++seed) {
    EXPECT_EXIT(ExitWithAllocationsAlive(seed), testing::ExitedWithCode(0), "^$");
  }
}

TEST(Fork, TheChildAllocatesThoughItsParentsThreadsWereBusy) {
  if (kUnderTsan || internal::HasAddressSanitizer()) {
    GTEST_SKIP() << "fork() may catch a sanitizer's own malloc holding a lock";
  }
  std::atomic<bool> stop = false;
  const auto churn = [] {
    for (const size_t bytes : {kKiB, 3 * kMiB}) DefaultAllocator()->Allocate(bytes);
  };
  const std::jthread busy([&] {
    while (!stop) churn();
  });
  EXPECT_TRUE(Eventually([] { return DefaultAllocator()->Stats().allocations > 1000; }));
  for (int child = 0; child < 20; ++child) {
    InChildProcess([&] {
      churn();
      DefaultAllocator()->Release();
    });
  }
  stop = true;
}

}  // namespace
}  // namespace loden::test

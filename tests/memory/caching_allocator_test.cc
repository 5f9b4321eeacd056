#include "loden/memory/allocators/caching_allocator.h"

#include <gmock/gmock.h>

#include <atomic>
#include <latch>

#include "loden/memory/allocators/limit_allocator.h"
#include "loden/memory/caching/size_class.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/memory/support.h"

namespace loden::test {
namespace {

using Blocks = std::vector<std::shared_ptr<Allocation>>;

TEST(SizeClass, WastesAtMostOneSixteenth) {
  for (size_t bytes = 64; bytes <= 4 * kMiB; bytes += 64) {
    const size_t rounded = internal::SizeOfClass(internal::SizeClassAtLeast(bytes));
    ASSERT_GE(rounded, bytes);
    ASSERT_LE(rounded, bytes + bytes / 16);
    ASSERT_LE(internal::SizeOfClass(internal::SizeClassAtMost(bytes)), bytes);
  }
}

// On sim, with pages or with separate segments.
class DeviceCache : public testing::TestWithParam<bool> {
 protected:
  sim::Options WithLimit(size_t bytes) const {
    return {.memory_limit = bytes, .virtual_memory = GetParam()};
  }

  std::shared_ptr<Allocation> On(const Stream& stream, size_t bytes) {
    return cache_->Allocate(bytes, kDefaultAlignment, stream);
  }

  // No test uses this device's default allocator, so all of the limit is this cache's.
  const Place place_ = Sim(3);
  const Stream a_ = Stream::Create(place_);
  const Stream b_ = Stream::Create(place_);
  const Meter meter_;
  const sim::ScopedOptions options_{WithLimit(4096 * kMiB)};
  std::shared_ptr<Allocator> cache_ = Cache(place_);
};
INSTANTIATE_TEST_SUITE_P(, DeviceCache, testing::Bool(),
                         [](const auto& test) { return test.param ? "paged" : "segmented"; });

TEST_P(DeviceCache, SmallSurvivorsDoNotPinALargeBlock) {
  const sim::ScopedOptions small(WithLimit(1600 * kMiB));
  On(a_, 1160 * kMiB);
  Random random(1);
  Blocks kept(30);
  for (auto& block : kept) block = On(a_, kMiB + random.Below(kMiB));
  EXPECT_EQ(On(a_, 1160 * kMiB)->size(), 1160 * kMiB);
}

TEST_P(DeviceCache, ABlockThatAnotherStreamStillWritesIsNotReused) {
  for (const size_t bytes : {kKiB, 3 * kMiB}) {
    sim::Gate slow(b_);
    LaunchFill(b_, *On(a_, bytes), 1);
    const auto next = On(a_, bytes);
    LaunchFill(a_, *next, 2);
    a_.Synchronize();  // Would hang if reuse had made one stream wait for the other.
    slow.Open();
    b_.Synchronize();
    EXPECT_TRUE(Holds(*next, 2));
  }
}

TEST_P(DeviceCache, TheCheckerSeesThroughIt) {
  auto block = On(a_, 100);
  LaunchFill(a_, *block, 1);
  const void* data = block->UnorderedData();
  Launch(a_, "overrun", {{data, 101, Access::kRead}});
  block.reset();
  Launch(a_, "dangling", {{data, 1, Access::kRead}});
  LaunchRead(a_, *On(a_, 100));
  EXPECT_THAT(sim::TakeReports(), testing::ElementsAre(testing::HasSubstr("'overrun'"),
                                                       testing::StartsWith("use after free"),
                                                       testing::StartsWith("read of unwritten")));
}

TEST_P(DeviceCache, OneStreamReusesItsBlocksAtOnceWithNoEvent) {
  const sim::Gate busy(a_);
  for (const size_t bytes : {kKiB, 3 * kMiB}) {
    const uintptr_t first = AddressOf(On(a_, bytes));
    for (int step = 0; step < 10; ++step) {
      const auto block = On(a_, bytes);
      LaunchFill(a_, *block, 1);
      LaunchRead(a_, *block);
      EXPECT_EQ(AddressOf(block), first);
    }
  }
  EXPECT_EQ(meter_.Read().events, 0);
  EXPECT_EQ(meter_.Read().stream_waits, 0);
}

TEST_P(DeviceCache, AnotherStreamGetsABlockOnceItsUserHasPassedIt) {
  auto block = On(a_, 64 * kMiB);
  FillBytes(a_, *block, 0, kKiB, 1);
  block.reset();
  a_.Synchronize();
  const size_t reserved = cache_->Stats().reserved_bytes;
  FillBytes(b_, *On(b_, 64 * kMiB), 0, kKiB, 2);
  EXPECT_EQ(cache_->Stats().peak_reserved_bytes, reserved);
  EXPECT_EQ(meter_.Read().stream_waits, 0);
}

TEST_P(DeviceCache, OutOfMemoryWaitsForOtherStreamsAndRetries) {
  const sim::ScopedOptions small(WithLimit(100 * kMiB));
  sim::Gate slow(a_);
  FillBytes(a_, *On(a_, 60 * kMiB), 0, kKiB, 1);
  const Meter waiting;
  const std::jthread opener([&] {
    EXPECT_TRUE(Eventually([&] { return waiting.Read().host_waits > 0; }));
    slow.Open();
  });
  const auto block = On(b_, 90 * kMiB);
  FillBytes(b_, *block, 0, kKiB, 2);
  EXPECT_EQ(Download(*block, 0, kKiB), Bytes(kKiB, 2));
}

TEST_P(DeviceCache, TheWholeDeviceCanBeUsedAfterSmallBlocksAreFreed) {
  const sim::ScopedOptions small(WithLimit(64 * kMiB));
  Blocks blocks(200);
  for (auto& block : blocks) block = On(a_, 100 * kKiB);
  blocks.clear();
  EXPECT_EQ(On(b_, 64 * kMiB - kKiB)->size(), 64 * kMiB - kKiB);
}

TEST_P(DeviceCache, OutOfMemorySaysWhatIsHeld) {
  const sim::ScopedOptions small(WithLimit(64 * kMiB));
  const auto held = On(a_, 41 * kMiB);
  LODEN_EXPECT_ERROR(On(a_, 30 * kMiB), kOutOfMemory,
                     "out of memory on sim:3: asked for 30.0 MiB with 41.0 MiB in use and 1.0 MiB "
                     "cached; the largest free block is ");
  EXPECT_THROW(On(a_, 30 * kMiB), OutOfMemory);
  EXPECT_EQ(On(a_, 20 * kMiB)->size(), 20 * kMiB);
}

TEST_P(DeviceCache, MemoryGoesBackAfterTheCacheAndItsLastBlock) {
  sim::Gate slow(a_);
  auto block = On(a_, 3 * kMiB);
  cache_.reset();
  LaunchFill(a_, *block, 1);
  block.reset();
  EXPECT_GE(meter_.Read().device_bytes, 3 * kMiB);
  slow.Open();
  EXPECT_TRUE(Eventually([&] { return meter_.Read().device_bytes == 0; }));
}

TEST_P(DeviceCache, ChangingSizesReserveLittleAboveThePeak) {
  Random random(2);
  for (int step = 0; step < 20; ++step) {
    const size_t unit = (1 + random.Below(16)) * 200 * kKiB;
    Blocks activations(40);
    for (auto& block : activations) {
      const auto temporary = On(a_, unit * (1 + random.Below(4)));
      block = On(a_, unit * (1 + random.Below(4)));
    }
  }
  const AllocatorStats stats = cache_->Stats();
  const size_t peak = stats.peak_allocated_bytes;
  EXPECT_LE(stats.peak_reserved_bytes,
            GetParam() ? peak + peak * 15 / 100 + 32 * kMiB : 2 * peak + 64 * kMiB);
}

TEST(Cache, MergesNeighboursAndSplitsTheBestFit) {
  const auto cache = Cache();
  Blocks blocks(7);
  for (auto& block : blocks) block = cache->Allocate(4 * kMiB);
  const uintptr_t wide = AddressOf(blocks[0]);
  const uintptr_t narrow = AddressOf(blocks[4]);
  const size_t reserved = cache->Stats().reserved_bytes;
  for (const int freed : {0, 2, 1, 4}) blocks[freed].reset();

  EXPECT_EQ(AddressOf(cache->Allocate(3 * kMiB)), narrow);
  EXPECT_EQ(AddressOf(cache->Allocate(12 * kMiB)), wide);
  EXPECT_EQ(cache->Stats().reserved_bytes, reserved);
}

TEST(Cache, RoundsPinnedMemoryByLittle) {
  const Meter meter;
  const auto cache = Cache(MemorySpace::PinnedFor(Sim()));
  const auto block = cache->Allocate(129 * kMiB + 512 * kKiB);
  EXPECT_LE(meter.Read().pinned_bytes, 132 * kMiB);
  EXPECT_EQ(cache->Stats().reserved_bytes, meter.Read().pinned_bytes);
}

TEST(Cache, PeakIsExactWithOneThread) {
  const auto cache = Cache();
  Random random(3);
  Blocks blocks(50);
  size_t live = 0;
  size_t peak = 0;
  for (int step = 0; step < 5000; ++step) {
    auto& block = random.Pick(blocks);
    if (block) live -= std::exchange(block, nullptr)->size();
    block = cache->Allocate(random.Below(size_t{64} << random.Below(17)));
    peak = std::max(peak, live += block->size());
    ASSERT_EQ(cache->Stats().allocated_bytes, live);
    ASSERT_EQ(cache->Stats().peak_allocated_bytes, peak);
  }
}

TEST(Cache, PeakIsWithinItsBoundWithManyThreads) {
  constexpr int kThreads = 4;
  const auto cache = Cache();
  std::latch all_held(kThreads);
  OnThreads(kThreads, [&](int /*thread*/) {
    Blocks blocks(100);
    for (auto& block : blocks) block = cache->Allocate(100 * kKiB);
    all_held.arrive_and_wait();
    for (int round = 0; round < 10; ++round) {
      for (auto& block : blocks) block.reset();
      for (auto& block : blocks) block = cache->Allocate(100 * kKiB);
    }
  });
  EXPECT_NEAR(cache->Stats().peak_allocated_bytes, 100 * kKiB * 100 * kThreads,
              kThreads * CachingAllocator::kThreadCacheBytes);
}

TEST(Cache, BlocksFreedByAnotherThreadComeBack) {
  const auto cache = Cache();
  for (int round = 0; round < 20; ++round) {
    Blocks blocks(1000);
    for (auto& block : blocks) block = cache->Allocate(4 * kKiB);
    OnThreads(1, [&](int /*thread*/) { blocks.clear(); });
  }
  EXPECT_LE(cache->Stats().peak_reserved_bytes, 12 * kMiB);
  EXPECT_EQ(cache->Stats().allocations, 20000);
  EXPECT_EQ(cache->Stats().live_allocations, 0);
}

TEST(Cache, ReleaseEmptiesTheCacheOfAThreadThatIsBusyWithIt) {
  const auto cache = Cache();
  std::atomic<bool> stop = false;
  std::latch idle(1);
  std::latch released(1);
  const std::jthread worker([&] {
    for (uint8_t value = 0; !stop; ++value) {
      const auto block = cache->Allocate(kKiB);
      FillBytes(Stream(), *block, 0, kKiB, value);
      EXPECT_TRUE(Holds(*block, value));
    }
    idle.count_down();
    released.wait();
  });
  while (cache->Stats().allocations < 200) cache->Release();
  stop = true;
  idle.wait();
  cache->Release();
  EXPECT_EQ(cache->Stats().reserved_bytes, 0);
  released.count_down();
}

// The heap grows above a block that its owner is freeing and taking again with no lock.
TEST(Cache, GrowingLeavesTheTopBlockAlone) {
  const auto cache = Cache();
  Blocks kept;
  for (int round = 0; round < 50; ++round) {
    auto top = cache->Allocate(kMiB - 64);
    const std::jthread owner([&] { top.reset(); });
    kept.push_back(cache->Allocate(kMiB - 64));
    kept.push_back(cache->Allocate(kMiB - 64));
  }
  kept.clear();
  cache->Release();
  EXPECT_EQ(cache->Stats().reserved_bytes, 0);
}

TEST(Cache, IdleHostMemoryGoesBack) {
  CachingAllocator cache(System(), {.idle_period = std::chrono::milliseconds(5)});
  const auto kept = cache.Allocate(10 * kMiB);
  FillBytes(Stream(), *kept, 0, kept->size(), 7);
  cache.Allocate(1024 * kMiB);
  EXPECT_TRUE(Eventually([&] { return cache.Stats().reserved_bytes <= (64 + 12) * kMiB; }));
  EXPECT_GE(cache.Stats().reserved_bytes, 64 * kMiB);
  EXPECT_TRUE(Holds(*kept, 7));
}

TEST(Cache, AFewCachedBlocksDoNotPinAllThePagesOfAnIdleHeap) {
  CachingAllocator cache(
      System(), {.max_idle_bytes = 8 * kMiB, .idle_period = std::chrono::milliseconds(50)});
  Blocks blocks(20'000);
  for (auto& block : blocks) block = cache.Allocate(4 * kKiB);
  std::ranges::shuffle(blocks, std::mt19937(4));
  blocks.clear();
  EXPECT_TRUE(Eventually([&] { return cache.Stats().reserved_bytes <= 24 * kMiB; }));
}

TEST(Cache, IdlePinnedMemoryGoesBackOnceItsStreamsAreDone) {
  CachingAllocator cache(System(MemorySpace::PinnedFor(Sim())),
                         {.max_idle_bytes = 0, .idle_period = std::chrono::milliseconds(1)});
  const Stream stream = Stream::Create(Sim());
  sim::Gate slow(stream);
  LaunchFill(stream, *cache.Allocate(2 * kMiB), 1);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // Lets a wrong trim happen.
  EXPECT_GT(cache.Stats().reserved_bytes, 0);
  slow.Open();
  EXPECT_TRUE(Eventually([&] { return cache.Stats().reserved_bytes == 0; }));
}

TEST(Cache, StaysWithinALimitBelowIt) {
  CachingAllocator cache(std::make_shared<LimitAllocator>(System(), 3 * kMiB));
  cache.Allocate(kKiB);
  EXPECT_EQ(cache.Allocate(3 * kMiB - kKiB)->size(), 3 * kMiB - kKiB);
  EXPECT_THROW(cache.Allocate(4 * kMiB), OutOfMemory);
}

TEST(Cache, TheHostsWorksInAChildWhoseParentLeftADownloadInFlight) {
  const auto cache = Cache();
  const Stream stream = Stream::Create(Sim());
  const auto source = System(Sim())->Allocate(kKiB, kDefaultAlignment, stream);
  const sim::Gate slow(stream);
  LaunchFill(stream, *source, 1);
  CopyBytes(stream, *cache->Allocate(kKiB), 0, *source, 0, kKiB);
  InChildProcess([&] {
    EXPECT_EQ(cache->Allocate(20 * kMiB)->size(), 20 * kMiB);
    cache->Release();
    EXPECT_EQ(cache->Stats().reserved_bytes, 0);
  });
}

}  // namespace
}  // namespace loden::test

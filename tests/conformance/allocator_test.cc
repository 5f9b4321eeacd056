// What every allocator, and every stack of them, must do in every kind of memory.

#include <gtest/gtest.h>

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>

#include "loden/memory/allocators/arena_allocator.h"
#include "loden/memory/allocators/debug_allocator.h"
#include "loden/memory/allocators/driver_pool_allocator.h"
#include "loden/memory/allocators/function_allocator.h"
#include "loden/memory/allocators/limit_allocator.h"
#include "loden/memory/allocators/retry_allocator.h"
#include "loden/memory/allocators/shared_memory_allocator.h"
#include "loden/memory/allocators/trace_allocator.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/memory/support.h"

namespace loden::test {
namespace {

using Blocks = std::vector<std::shared_ptr<Allocation>>;
using Pointer = std::shared_ptr<Allocator>;

// As an embedder would write it, with a table of its own blocks.
Pointer Functions(MemorySpace space) {
  struct Table {
    std::mutex mutex;
    std::map<void*, std::shared_ptr<Allocation>> blocks;
  };
  const auto table = std::make_shared<Table>();
  const auto allocate = [table, system = System(space)](size_t bytes, size_t alignment,
                                                        const Stream& /*stream*/) {
    const auto block = system->Allocate(bytes, alignment);
    const std::lock_guard lock(table->mutex);
    return table->blocks.emplace(block->UnorderedData(), block).first->first;
  };
  return std::make_shared<FunctionAllocator>(space, allocate, [table](void* data, size_t /*size*/) {
    const std::lock_guard lock(table->mutex);
    table->blocks.erase(data);
  });
}

// From a name such as "arena_cache_system", outermost first.
Pointer MakeStack(std::string_view name, MemorySpace space) {
  if (name == "system") return System(space);
  if (name == "function") return Functions(space);
  if (name == "pool") return std::make_shared<DriverPoolAllocator>(space.place());
  if (name == "shared") return std::make_shared<SharedMemoryAllocator>();
  const std::string_view top = name.substr(0, name.find('_'));
  const Pointer below = MakeStack(name.substr(top.size() + 1), space);
  if (top == "cache") return std::make_shared<CachingAllocator>(below);
  if (top == "arena") return std::make_shared<ArenaAllocator>(below);
  if (top == "limit") return std::make_shared<LimitAllocator>(below, 4096 * kMiB);
  if (top == "retry") return std::make_shared<RetryAllocator>(below, RetryOptions());
  if (top == "debug") return std::make_shared<DebugAllocator>(below);
  return std::make_shared<TraceAllocator>(below, std::make_shared<MemoryTrace>("/dev/null"));
}

// A stack, a back end, and whether the memory is pinned.
using Case = std::tuple<std::string, std::string, bool>;

std::vector<Case> AllCases() {
  std::vector<Case> cases = {{"shared", "cpu", false}, {"cache_shared", "cpu", false}};
  // A cache has virtual memory only when it lies right above the system.
  for (const char* stack :
       {"system", "function", "cache_system", "cache_function", "arena_system", "limit_system",
        "retry_system", "debug_system", "trace_system", "cache_cache_system", "cache_arena_system",
        "arena_cache_system", "arena_debug_system", "debug_arena_system", "cache_debug_system",
        "trace_debug_retry_limit_cache_system"}) {
    cases.emplace_back(stack, "cpu", false);
    for (const char* backend : {"sim", "cuda"}) {
      for (const bool pinned : {false, true}) cases.emplace_back(stack, backend, pinned);
    }
  }
  for (const char* stack : {"pool", "cache_pool", "arena_pool", "debug_pool"}) {
    for (const char* backend : {"sim", "cuda"}) cases.emplace_back(stack, backend, false);
  }
  return cases;
}

class AnyAllocator : public testing::TestWithParam<Case> {
 protected:
  void SetUp() override {
    const auto& [stack, backend, pinned] = GetParam();
    Place place;
    try {
      place = Place(backend);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kNotFound) throw;
      GTEST_SKIP() << error.what();
    }
    space_ = pinned ? MemorySpace::PinnedFor(place) : place;
    a_ = Stream::Create(place);
    b_ = Stream::Create(place);
    allocator_ = MakeStack(stack, space_);
  }

  void TearDown() override {
    allocator_.reset();
    EXPECT_TRUE(Eventually([&] {
      return meter_.Read().device_bytes <= 0 && meter_.Read().pinned_bytes <= 0;
    })) << "memory was not given back";
  }

  std::shared_ptr<Allocation> Filled(const Stream& stream, size_t bytes, uint8_t value,
                                     size_t alignment = kDefaultAlignment) {
    auto block = allocator_->Allocate(bytes, alignment, stream);
    Fill(stream, *block, value);
    return block;
  }

  // On the stream, even if the memory is the host's.
  static void Fill(const Stream& stream, Allocation& block, uint8_t value) {
    if (block.place().is_cpu()) return LaunchFill(stream, block, value);
    FillBytes(stream, block, 0, block.size(), value);
  }

  const Meter meter_;
  MemorySpace space_;
  Stream a_;
  Stream b_;
  Pointer allocator_;
};

std::string NameOfCase(const testing::TestParamInfo<Case>& test) {
  const auto& [stack, backend, pinned] = test.param;
  return stack + "_on_" + backend + (pinned ? "_pinned" : "");
}
INSTANTIATE_TEST_SUITE_P(, AnyAllocator, testing::ValuesIn(AllCases()), NameOfCase);

TEST_P(AnyAllocator, GivesSeparateAlignedBlocksOfTheSizeAsked) {
  EXPECT_EQ(allocator_->space(), space_);
  Blocks blocks;
  for (const size_t bytes : {size_t{0}, size_t{1}, size_t{65}, 4 * kKiB, kMiB + 1}) {
    for (const size_t alignment : {size_t{1}, kDefaultAlignment, 8 * kKiB}) {
      const auto block = Filled(a_, bytes, blocks.size(), alignment);
      EXPECT_EQ(block->size(), bytes);
      EXPECT_EQ(block->space(), space_);
      EXPECT_EQ(AddressOf(block) % alignment, 0);
      blocks.push_back(block);
    }
  }
  EXPECT_EQ(AddressOf(allocator_->Allocate(1, 4 * kMiB)) % (4 * kMiB), 0);
  for (size_t i = 0; i < blocks.size(); ++i) EXPECT_TRUE(Holds(*blocks[i], i)) << i;
}

TEST_P(AnyAllocator, RefusesWhatItCannotGiveAndGoesOn) {
  for (const size_t bytes : {size_t{1} << 63, ~size_t{0}, ~size_t{0} - 63}) {
    LODEN_EXPECT_ERROR(allocator_->Allocate(bytes), kOutOfRange, "above the limit");
  }
  for (const size_t alignment : {size_t{0}, size_t{48}, 2 * kMaxAlignment}) {
    LODEN_EXPECT_ERROR(allocator_->Allocate(1, alignment), kInvalidArgument, "alignment");
  }
  EXPECT_THROW(allocator_->Allocate(kMaxAllocationBytes, kMaxAlignment), Error);
  EXPECT_THROW(allocator_->Allocate(size_t{1} << 60), OutOfMemory);
  EXPECT_EQ(allocator_->Stats().allocations, 0);
  EXPECT_TRUE(Holds(*Filled(a_, 100, 1), 1));
}

TEST_P(AnyAllocator, CountsWhatItGivesAndReleasesAllThatIsSpare) {
  auto small = Filled(a_, 100, 1);
  Filled(a_, 2 * kMiB, 2);
  allocator_->Release();
  AllocatorStats stats = allocator_->Stats();
  EXPECT_EQ(stats.allocated_bytes, 100);
  EXPECT_EQ(stats.peak_allocated_bytes, 2 * kMiB + 100);
  EXPECT_EQ(stats.allocations, 2);
  EXPECT_EQ(stats.live_allocations, 1);
  EXPECT_GE(stats.reserved_bytes, stats.allocated_bytes);
  EXPECT_GE(stats.peak_reserved_bytes, stats.peak_allocated_bytes);
  EXPECT_TRUE(Holds(*small, 1));

  Fill(b_, *small, 3);
  small.reset();
  allocator_->Release();
  stats = allocator_->Stats();
  EXPECT_EQ(stats.allocated_bytes, 0);
  EXPECT_EQ(stats.reserved_bytes, 0);
}

TEST_P(AnyAllocator, ItsAllocationsOutliveIt) {
  const auto block = Filled(a_, 100, 1);
  allocator_.reset();
  EXPECT_TRUE(Holds(*block, 1));
  Fill(b_, *block, 2);
  EXPECT_TRUE(Holds(*block, 2));
}

TEST_P(AnyAllocator, NeverReusesABlockUnderAStream) {
  for (const Stream& first : {a_, b_, Stream()}) {
    auto block = allocator_->Allocate(kKiB, kDefaultAlignment, first);
    b_.Enqueue([] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); });
    Fill(b_, *block, 1);
    block.reset();
    if (auto* arena = dynamic_cast<ArenaAllocator*>(allocator_.get())) arena->Reset();
    block = Filled(a_, kKiB, 2);
    b_.Synchronize();
    EXPECT_TRUE(Holds(*block, 2));
  }
}

TEST_P(AnyAllocator, ServesThreadsThatFreeEachOthersBlocks) {
  constexpr int kThreads = 3;
  constexpr int kSteps = 30;
  std::mutex mutex;
  std::vector<std::pair<std::shared_ptr<Allocation>, uint8_t>> slots(8);
  OnThreads(kThreads, [&](int thread) {
    Random random(thread);
    for (int step = 0; step < kSteps; ++step) {
      const uint8_t value = thread * kSteps + step;
      const size_t bytes = random.Below(size_t{64} << random.Below(12));
      std::pair mine(Filled(random.OneIn(2) ? a_ : b_, bytes, value), value);
      {
        const std::lock_guard lock(mutex);
        mine.swap(random.Pick(slots));
      }
      EXPECT_TRUE(mine.first == nullptr || Holds(*mine.first, mine.second));
      if (random.OneIn(20)) allocator_->Release();
    }
  });
  slots.clear();
  allocator_->Release();
  EXPECT_EQ(allocator_->Stats().allocations, kThreads * kSteps);
  EXPECT_EQ(allocator_->Stats().live_allocations, 0);
  EXPECT_EQ(allocator_->Stats().reserved_bytes, 0);
}

}  // namespace
}  // namespace loden::test

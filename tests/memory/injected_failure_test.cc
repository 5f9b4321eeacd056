// A failure at any allocation, copy or launch must leak nothing and leave every object as it was.

#include <gtest/gtest.h>

#include <limits>

#include "loden/memory/allocators/arena_allocator.h"
#include "loden/memory/allocators/debug_allocator.h"
#include "loden/memory/allocators/limit_allocator.h"
#include "loden/memory/default_allocator.h"
#include "loden/memory/mixed_vector.h"
#include "loden/memory/storage.h"
#include "loden/tests/memory/support.h"

namespace loden::test {
namespace {

constexpr size_t kBytes = 64;

// Objects on two devices, and actions that each change one of them.
class Workload {
 public:
  Workload() {
    storage_.Grow(kBytes, *first_, a_);
    LaunchFill(a_, *storage_.allocation(), 0);
    FillBytes(Stream(), *host_, 0, kBytes, 9);
  }

  std::vector<std::function<void()>> Actions() {
    return {
        [&] { CopyBytes(a_, *storage_.allocation(), 0, *host_, 0, kBytes); },
        [&] { Increment(a_, *first_); },
        [&] { snapshot_ = vector_; },
        [&] { Increment(b_, *second_); },
        [&] { vector_.push_back(50); },
        [&] { storage_.Grow(5 * kMiB, *first_, a_); },
        [&] { Increment(a_, *first_); },
        [&] { vector_.Prefetch(a_); },
        [&] { vector_.insert(vector_.begin(), 100, 7); },
        [&] { vector_.ReadOn({b_, *second_}); },
        [&] { vector_[1] = vector_[102]; },
        [&] { vector_[50] += 1; },
        [&] { Increment(b_, *second_); },
        [&] { snapshot_.ReadOn({b_, *second_}); },
        [&] { snapshot_.pop_back(); },
        [&] { CopyThrough(*arena_, 2 * kMiB); },
        [&] { arena_->Reset(); },
        [&] { FillBytes(Stream(), *storage_.allocation(), 0, kBytes, 3); },
        [&] { CopyThrough(*arena_, 3 * kMiB); },
        [&] { LaunchFill(a_, *host_, 4); },
        [&] { CopyThrough(*debug_, kBytes); },
        [&] { first_->Release(); },
        [&] { storage_.Grow(40 * kMiB, *first_, a_); },
        [&] { vector_.erase(vector_.begin() + 2, vector_.end() - 2); },
    };
  }

  std::vector<Bytes> Contents() const {
    return {{vector_.begin(), vector_.end()},
            {snapshot_.begin(), snapshot_.end()},
            Download(*storage_.allocation(), 0, kBytes),
            Download(*host_)};
  }

 private:
  void Increment(const Stream& stream, Allocator& allocator) {
    const std::span values = vector_.WriteOn({stream, allocator});
    Launch(stream, "increment", {{values.data(), values.size(), Access::kWrite}}, [=] {
      for (uint8_t& value : values) ++value;
    });
  }

  void CopyThrough(Allocator& allocator, size_t bytes) {
    const auto temporary = allocator.Allocate(bytes, kDefaultAlignment, b_);
    CopyBytes(b_, *temporary, 0, *storage_.allocation(), 0, kBytes);
    CopyBytes(b_, *host_, 0, *temporary, 0, kBytes);
  }

  const Stream a_ = Stream::Create(Sim(0));
  const Stream b_ = Stream::Create(Sim(1));
  const std::shared_ptr<Allocator> first_ = std::make_shared<LimitAllocator>(Cache(Sim(0)));
  const std::shared_ptr<Allocator> second_ = System(Sim(1));
  const std::shared_ptr<Allocator> debug_ = std::make_shared<DebugAllocator>(second_);
  const std::shared_ptr<ArenaAllocator> arena_ = std::make_shared<ArenaAllocator>(Cache(Sim(1)));
  const std::shared_ptr<Allocation> host_ = System(MemorySpace::PinnedFor(Sim()))->Allocate(kBytes);
  Storage storage_;
  MixedVector<uint8_t> vector_ = {1, 2, 3};
  MixedVector<uint8_t> snapshot_;
};

// Device, pinned and host bytes that anything holds, once the stock caches are emptied.
std::vector<int64_t> BytesHeld() {
  for (const int device : {0, 1}) PinnedAllocator(Sim(device))->Release();
  FinishFencedTasks();
  const sim::Counters counters = sim::ReadCounters();
  return {counters.device_bytes, counters.pinned_bytes,
          static_cast<int64_t>(DefaultAllocator()->Stats().allocated_bytes)};
}

// Before each action, and after the last.
std::vector<std::vector<Bytes>> ContentsWithNoFailure() {
  Workload workload;
  std::vector<std::vector<Bytes>> contents = {workload.Contents()};
  for (const auto& action : workload.Actions()) {
    action();
    contents.push_back(workload.Contents());
  }
  return contents;
}

// Runs until an action throws, and then on from that action with no more trouble. Returns false if
// the workload ended before the failing step.
bool RunWithFailure(const sim::Options& trouble, const std::vector<std::vector<Bytes>>& expected) {
  const sim::ScopedOptions calm({.virtual_memory = trouble.virtual_memory});
  Workload workload;
  const auto actions = workload.Actions();
  size_t next = 0;
  bool reached = true;
  try {
    const sim::ScopedOptions options(trouble);
    for (; next < actions.size(); ++next) actions[next]();
    reached = options.steps() >= trouble.fail_at_step;
  } catch (const Error& error) {
    EXPECT_TRUE(error.code() == ErrorCode::kDevice || error.code() == ErrorCode::kOutOfMemory);
  }
  EXPECT_EQ(workload.Contents(), expected[next]) << "before action " << next;
  for (; next < actions.size(); ++next) actions[next]();
  EXPECT_EQ(workload.Contents(), expected.back());
  return reached;
}

TEST(InjectedFailure, AtEachStepLeaksNothingAndLeavesEveryObjectUsable) {
  const std::vector<std::vector<Bytes>> expected = ContentsWithNoFailure();
  ASSERT_EQ(expected.back()[0], (Bytes{8, 7, 7, 52}));
  const std::vector<int64_t> held = BytesHeld();
  int runs = 0;
  for (const bool virtual_memory : {true, false}) {
    // Allocators get over one refusal by trying again.
    for (const int64_t failures : {int64_t{1}, std::numeric_limits<int64_t>::max()}) {
      sim::Options trouble{
          .virtual_memory = virtual_memory, .fail_at_step = 1, .failures = failures};
      for (bool reached = true; reached && !HasFailure(); ++trouble.fail_at_step, ++runs) {
        SCOPED_TRACE(StrCat(failures, " failures from step ", trouble.fail_at_step));
        reached = RunWithFailure(trouble, expected);
        EXPECT_EQ(BytesHeld(), held);
      }
      EXPECT_GT(trouble.fail_at_step, 30);
    }
  }
  RecordProperty("runs", runs);
}

TEST(InjectedFailure, ARefusedTaskMayOwnDeviceMemory) {
  const Stream stream = Stream::Create(Sim());
  const auto cache = Cache(Sim());
  std::function<void()> task = [scratch = cache->Allocate(kBytes)] {};
  const sim::ScopedOptions options({.fail_at_step = 1});
  EXPECT_THROW(stream.Enqueue(std::move(task)), Error);
  EXPECT_EQ(cache->Stats().live_allocations, 0);
}

}  // namespace
}  // namespace loden::test

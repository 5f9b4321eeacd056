#include "loden/core/sim/sim.h"

#include <gmock/gmock.h>

#include <atomic>

#include "loden/tests/core/support.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {
namespace {

constexpr size_t kBytes = 256;

class SimTest : public testing::Test {
 protected:
  ~SimTest() override {
    a_.Synchronize();
    b_.Synchronize();
    sim_.Free(0, MemoryKind::kDevice, device_, kBytes);
    sim_.Free(0, MemoryKind::kPinned, pinned_, kBytes);
  }

  char* Allocate(MemoryKind kind) { return static_cast<char*>(sim_.Allocate(0, kind, kBytes)); }

  MemoryAccess Reads(size_t begin = 0, size_t end = kBytes) const {
    return {device_ + begin, end - begin, Access::kRead};
  }
  MemoryAccess Writes(size_t begin = 0, size_t end = kBytes) const {
    return {device_ + begin, end - begin, Access::kWrite};
  }

  static void ExpectReport(const std::string& pattern) {
    EXPECT_THAT(sim::TakeReports(), testing::ElementsAre(testing::ContainsRegex(pattern)));
  }
  static void ExpectNoReport() { EXPECT_THAT(sim::TakeReports(), testing::IsEmpty()); }

  Backend& sim_ = Sim().backend();
  const Stream a_ = Stream::Create(Sim());
  const Stream b_ = Stream::Create(Sim());
  char* const device_ = Allocate(MemoryKind::kDevice);
  char* const pinned_ = Allocate(MemoryKind::kPinned);
};

TEST_F(SimTest, AGateHoldsOneStream) {
  std::atomic<bool> ran = false;
  {
    const sim::Gate gate(a_);
    a_.Enqueue([&] { ran = true; });
    b_.Enqueue([] {});
    b_.Synchronize();
    EXPECT_FALSE(ran);
  }
  a_.Synchronize();
  EXPECT_TRUE(ran);
  LODEN_EXPECT_ERROR(sim::Gate{Stream()}, kInvalidArgument, "not of cpu");
}

TEST_F(SimTest, CountsWhatItDoes) {
  const Meter meter;
  void* peer = sim_.Allocate(1, MemoryKind::kDevice, 100);
  sim_.Copy(a_.native(), device_, Sim(0), pinned_, Place(), 10);
  sim_.Copy(a_.native(), device_ + 10, Sim(0), device_, Sim(0), 10);
  sim_.Copy(a_.native(), peer, Sim(1), device_, Sim(0), 10);
  sim_.Copy(a_.native(), pinned_, Place(), device_, Sim(0), 20);
  b_.Wait(a_.Record());
  sim_.Fill(b_.native(), device_, 0, 1);
  b_.Synchronize();
  EXPECT_EQ(meter.Read(), (sim::Counters{.uploads = 1,
                                         .uploaded_bytes = 10,
                                         .downloads = 1,
                                         .downloaded_bytes = 20,
                                         .local_copies = 1,
                                         .peer_copies = 1,
                                         .launches = 1,
                                         .events = 1,
                                         .stream_waits = 1,
                                         .host_waits = 1,
                                         .allocations = 1,
                                         .device_bytes = 100}));
  sim_.Free(1, MemoryKind::kDevice, peer, 100);
  EXPECT_EQ(meter.Read().device_bytes, 0);
}

TEST_F(SimTest, EachDeviceHasItsOwnCap) {
  const sim::ScopedOptions options({.memory_limit = kBytes});
  EXPECT_EQ(sim_.Allocate(0, MemoryKind::kDevice, 1), nullptr);
  EXPECT_FALSE(sim_.ReserveAddresses(1, 2 * kMiB)->Commit(0, 2 * kMiB));
  for (const auto& [device, kind] : {std::pair(1, MemoryKind::kDevice), {0, MemoryKind::kPinned}}) {
    void* data = sim_.Allocate(device, kind, kBytes);
    ASSERT_NE(data, nullptr);
    sim_.Free(device, kind, data, kBytes);
  }
}

TEST_F(SimTest, FailsTheStepsThatItIsToldTo) {
  const sim::ScopedOptions options({.fail_at_step = 2, .failures = 3});
  a_.Enqueue([] {});
  EXPECT_EQ(Allocate(MemoryKind::kDevice), nullptr);
  LODEN_EXPECT_ERROR(sim_.Copy(a_.native(), device_, Sim(), pinned_, Place(), 1), kDevice, "copy");
  LODEN_EXPECT_ERROR(a_.Enqueue([] {}), kDevice, "launch");
  a_.Enqueue([] {});
  EXPECT_EQ(options.steps(), 5);
}

TEST_F(SimTest, ReportsEachKindOfUnorderedAccessByBothNames) {
  Launch(a_, "produce", {Writes()});
  Launch(b_, "consume", {Reads(0, 1)});
  ExpectReport("^unordered access, 1 bytes.*'consume'.* reads .*'produce'");
  Launch(b_, "rewrite", {Writes(1, 2)});
  ExpectReport("'rewrite'.* writes .*'produce'");
  Launch(a_, "clobber", {Writes(0, 1)});
  ExpectReport("'clobber'.* writes .*'consume'");
}

TEST_F(SimTest, AllowsDisjointWritesSharedReadsAndIndirectOrder) {
  Launch(a_, "low", {Writes(0, 100)});
  Launch(b_, "high", {Writes(100, kBytes)});
  const Stream relay = Stream::Create(Sim(1));
  relay.Wait(a_.Record());
  b_.Wait(relay.Record());
  Launch(b_, "all", {Reads()});
  Launch(a_, "low again", {Reads(0, 100)});
  b_.Synchronize();
  Launch(a_, "after the host's wait", {Writes()});
  ExpectNoReport();
}

TEST_F(SimTest, JudgesByOrderAndNotByTiming) {
  Launch(a_, "long done", {Writes()});
  const Event done = a_.Record();
  ASSERT_TRUE(Eventually([&] { return done.IsDone(); }));
  Launch(b_, "late", {Reads()});
  ExpectReport("'late'.*'long done'");
}

TEST_F(SimTest, ReportsReadsOfUnwrittenBytesEvenAfterACopy) {
  Launch(a_, "in place", {Writes(0, 10), Reads(0, 10)});
  ExpectReport("^read of unwritten memory.*'in place'");
  sim_.Copy(a_.native(), device_ + 100, Sim(), device_, Sim(), 20);
  Launch(a_, "written part", {Reads(100, 110)});
  ExpectNoReport();
  Launch(a_, "one more", {Reads(100, 111)});
  ExpectReport("^read of unwritten memory.*'one more'");
}

TEST_F(SimTest, ReportsUseOfMemoryThatIsNotAllocated) {
  char* freed = Allocate(MemoryKind::kDevice);
  Launch(a_, "running", {{freed, 1, Access::kWrite}});
  sim_.Free(0, MemoryKind::kDevice, freed, kBytes);
  ExpectReport("^use after free.*freed while 'running'");
  Launch(a_, "dangling", {{freed, 1, Access::kWrite}});
  ExpectReport("^use after free.*'dangling'");
  sim_.observer()->OnRelease(device_ + 100, 1);
  Launch(a_, "cached", {Writes()});
  ExpectReport("^use after free.*'cached'");
}

TEST_F(SimTest, ReportsReuseThatIsNotOrderedAfterTheOldOwner) {
  Launch(a_, "old owner", {Writes(), {pinned_, kBytes, Access::kRead}});
  sim_.observer()->OnAcquire(device_, kBytes, /*for_host=*/false);
  Launch(b_, "new owner", {Writes()});
  ExpectReport("'new owner'.*'old owner'");
  sim_.observer()->OnAcquire(pinned_, kBytes, /*for_host=*/true);
  ExpectReport("the host is given them while 'old owner'");
}

TEST_F(SimTest, ReportsTheHostsMisuse) {
  ObserveHostAccess(Reads());
  ExpectReport("^host access to device memory.*the host reads");
  sim_.Copy(a_.native(), device_, Sim(), device_ + 10, Place(), 10);
  ExpectReport("^host access to device memory.*'upload'.*as host memory");
  sim_.Copy(a_.native(), pinned_, Place(), device_, Sim(), 10);
  ObserveHostAccess({pinned_, 1, Access::kRead});
  ExpectReport("the host reads them with no wait for 'download'");
}

}  // namespace
}  // namespace loden::test

#include <gmock/gmock.h>

#include <atomic>
#include <stdexcept>

#include "loden/memory/default_allocator.h"
#include "loden/memory/storage.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/memory/support.h"

namespace loden::test {
namespace {

class Ordering : public testing::Test {
 protected:
  const Stream a_ = Stream::Create(Sim());
  const Stream b_ = Stream::Create(Sim());
  const Stream c_ = Stream::Create(Sim());
  const std::shared_ptr<Allocation> device_ = DefaultAllocator(Sim())->Allocate(kKiB);
  const std::shared_ptr<Allocation> pinned_ = PinnedAllocator(Sim())->Allocate(kKiB);
  const std::shared_ptr<Allocation> pageable_ = DefaultAllocator()->Allocate(kKiB);
};

TEST_F(Ordering, OneStreamPaysNoEventOrWait) {
  const Meter meter;
  for (int step = 0; step < 10; ++step) {
    LaunchFill(a_, *device_, step);
    LaunchRead(a_, *device_);
  }
  EXPECT_EQ(meter.Read(), (sim::Counters{.launches = 20}));
}

TEST_F(Ordering, ReadersWaitOnceForTheWriterAndNotForEachOther) {
  LaunchFill(a_, *device_, 1);
  const Meter meter;
  const sim::Gate slow(b_);
  for (const Stream& reader : {b_, c_, b_, c_, a_}) LaunchRead(reader, *device_);
  c_.Synchronize();
  EXPECT_EQ(meter.Read().stream_waits, 2);
}

TEST_F(Ordering, AWriterWaitsForEveryReader) {
  LaunchFill(a_, *device_, 1);
  sim::Gate slow(b_);
  CopyBytes(b_, *pinned_, 0, *device_, 0, kKiB);
  LaunchFill(c_, *device_, 2);
  slow.Open();
  EXPECT_TRUE(Holds(*pinned_, 1));
  EXPECT_TRUE(Holds(*device_, 2));
}

TEST_F(Ordering, TheHostWaitsForADownloadButNotForLaterWork) {
  LaunchFill(a_, *device_, 1);
  CopyBytes(a_, *pageable_, 0, *device_, 0, kKiB);
  const sim::Gate later_work(a_);
  EXPECT_TRUE(Holds(*pageable_, 1));
}

TEST_F(Ordering, TheHostMayChangeTheSourceOfAnUploadInFlight) {
  constexpr size_t kBytes = 1'000'000 * sizeof(float);
  const sim::ScopedOptions slow({.max_delay = std::chrono::milliseconds(5)});
  for (const auto& host : {DefaultAllocator(), PinnedAllocator(Sim())}) {
    const auto source = host->Allocate(kBytes);
    const auto target = DefaultAllocator(Sim())->Allocate(kBytes);
    FillBytes(Stream(), *source, 0, kBytes, 1);
    CopyBytes(a_, *target, 0, *source, 0, kBytes);
    FillBytes(Stream(), *source, kBytes - 1, 1, 0xff);
    CopyBytes(a_, *source, 0, *target, 0, kBytes);
    EXPECT_TRUE(Holds(*source, 1));
  }
}

TEST_F(Ordering, APageableUploadNeverBlocksTheHost) {
  constexpr size_t kBytes = 33 * kMiB;  // More than one piece of staging.
  const auto source = DefaultAllocator()->Allocate(kBytes);
  const auto target = DefaultAllocator(Sim())->Allocate(kBytes);
  FillBytes(Stream(), *source, 0, kBytes, 1);
  FillBytes(Stream(), *source, kBytes - 1, 1, 2);
  sim::Gate busy(a_);
  CopyBytes(a_, *target, 0, *source, 0, kBytes);
  FillBytes(Stream(), *source, kBytes - 2, 2, 3);
  busy.Open();
  EXPECT_EQ(Download(*target, kBytes - 2, 2), (Bytes{1, 2}));
}

TEST_F(Ordering, OutlivesTheStreamThatWrote) {
  std::optional<Stream> writer = Stream::Create(Sim());
  sim::Gate slow(*writer);
  LaunchFill(*writer, *device_, 1);
  writer.reset();
  CopyBytes(b_, *pinned_, 0, *device_, 0, kKiB);
  slow.Open();
  EXPECT_TRUE(Holds(*pinned_, 1));
}

TEST_F(Ordering, ReadersThatComeAndGoDoNotPileUp) {
  LaunchFill(a_, *device_, 1);
  OnThreads(2, [&](int /*thread*/) {
    for (int read = 0; read < 500; ++read) EXPECT_TRUE(Holds(*device_, 1));
  });
  EXPECT_LT(device_->log().Users().size(), 50);
  LaunchFill(b_, *device_, 2);
}

TEST_F(Ordering, AProducersFailureIsThrownOnceWhereItsResultIsAwaited) {
  LaunchFill(a_, *device_, 1);
  a_.Enqueue([] { throw std::domain_error("bad input"); });
  CopyBytes(b_, *pinned_, 0, *device_, 0, kKiB);
  EXPECT_THROW(pinned_->Read(Stream()), std::domain_error);
  EXPECT_TRUE(Holds(*pinned_, 1));
}

TEST_F(Ordering, AReadersFailureDoesNotSpoilTheNextWrite) {
  LaunchFill(a_, *device_, 1);
  LaunchRead(b_, *device_);
  b_.Enqueue([] { throw std::domain_error("bad input"); });
  LaunchFill(a_, *device_, 2);
  EXPECT_TRUE(Holds(*device_, 2));
  EXPECT_THROW(b_.Synchronize(), std::domain_error);
}

TEST_F(Ordering, TheHostCannotTouchDeviceMemory) {
  LODEN_EXPECT_ERROR(device_->Read(Stream()), kInvalidArgument, "cannot touch memory on sim:0");
  LODEN_EXPECT_ERROR(device_->Write(Stream()), kInvalidArgument, "cannot touch memory on sim:0");
  EXPECT_EQ(device_->version(), 0);
}

TEST_F(Ordering, EachWriteAccessBumpsTheVersion) {
  pinned_->Write(Stream());
  pinned_->Read(a_);
  pinned_->Write(a_);
  pinned_->Write(a_);
  EXPECT_EQ(pinned_->version(), 3);
}

TEST_F(Ordering, AnUnorderedPointerIsReported) {
  LaunchFill(a_, *device_, 1);
  Launch(b_, "peek", {{device_->UnorderedData(), 4, Access::kRead}});
  EXPECT_THAT(sim::TakeReports(), testing::ElementsAre(testing::ContainsRegex("'peek'.*'fill'")));
  b_.Synchronize();
}

TEST_F(Ordering, ForeignMemoryWaitsForItsProducerAndIsDeletedAfterItsLastUse) {
  std::atomic<int> deleted = 0;
  sim::Gate slow(a_);
  void* data = device_->UnorderedData();
  Sim().backend().Fill(a_.native(), data, 5, kKiB);
  CopyBytes(b_, *pinned_, 0, *WrapMemory(data, kKiB, Sim(), a_, [&] { ++deleted; }), 0, kKiB);
  EXPECT_EQ(deleted, 0);
  slow.Open();
  EXPECT_TRUE(Holds(*pinned_, 5));
  EXPECT_TRUE(Eventually([&] { return deleted == 1; }));
}

TEST(ForeignMemory, StaysTheCallersIfItIsRefused) {
  bool deleted = false;
  LODEN_EXPECT_ERROR(WrapMemory(nullptr, 4, Place(), Stream(), [&] { deleted = true; }),
                     kInvalidArgument, "null pointer");
  EXPECT_FALSE(deleted);
}

TEST_F(Ordering, CopiesCheckTheirRanges) {
  LODEN_EXPECT_ERROR(CopyBytes(a_, *device_, 1, *pinned_, 0, kKiB), kOutOfRange, "at offset 1");
  LODEN_EXPECT_ERROR(CopyBytes(a_, *device_, 0, *pinned_, ~size_t{0}, 2), kOutOfRange, "not fit");
  LODEN_EXPECT_ERROR(CopyBytes(a_, *device_, 0, *device_, 4, 5), kInvalidArgument, "overlap");
  LODEN_EXPECT_ERROR(FillBytes(a_, *device_, kKiB, 1, 0), kOutOfRange, "not fit");
  EXPECT_EQ(device_->version(), 0);
}

TEST_F(Ordering, StorageGrowsAloneAndKeepsItsContents) {
  Storage storage(device_);
  const Storage copy = storage;
  LaunchFill(a_, *device_, 1);
  storage.Grow(kKiB, *DefaultAllocator(Sim()), b_);
  EXPECT_EQ(storage.allocation(), device_);
  storage.Grow(2 * kKiB, *DefaultAllocator(Sim()), b_);
  EXPECT_EQ(storage.size(), 2 * kKiB);
  EXPECT_EQ(Download(*storage.allocation(), 0, kKiB), Bytes(kKiB, 1));
  EXPECT_EQ(copy.allocation(), device_);
  LODEN_EXPECT_ERROR(storage.Grow(kMiB, *DefaultAllocator()), kInvalidArgument, "for cpu");
}

TEST(Storage, ReadOnlyRefusesChangesInEveryCopy) {
  Storage storage;
  EXPECT_EQ(storage.Read(Stream()), nullptr);
  storage.Grow(8, *DefaultAllocator());
  Storage frozen = storage.ReadOnly();
  EXPECT_EQ(frozen.Read(Stream()), storage.Write(Stream()));
  LODEN_EXPECT_ERROR(Storage(frozen).Write(Stream()), kFailedPrecondition, "read-only");
  LODEN_EXPECT_ERROR(frozen.Grow(16, *DefaultAllocator()), kFailedPrecondition, "read-only");
}

}  // namespace
}  // namespace loden::test

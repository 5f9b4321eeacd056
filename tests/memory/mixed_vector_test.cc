#include <gmock/gmock.h>

#include <iterator>
#include <latch>
#include <optional>
#include <ranges>
#include <sstream>
#include <stdexcept>

#include "loden/memory/allocators/limit_allocator.h"
#include "loden/tests/kit/errors.h"
#include "tests/memory/vector_kernels.h"

namespace loden::test {
namespace {

using testing::ElementsAre;

static_assert(std::ranges::contiguous_range<Vector>);
static_assert(std::is_nothrow_move_constructible_v<Vector>);
static_assert(std::is_nothrow_move_assignable_v<Vector>);
static_assert(!std::is_nothrow_copy_assignable_v<Vector>);
static_assert(!std::is_assignable_v<decltype(*Vector().begin()), int>);
static_assert(std::is_assignable_v<Vector::reference, int>);
static_assert(!std::is_assignable_v<Vector::reference&, int>);

class MixedVectorTest : public testing::Test {
 protected:
  const Stream a_ = Stream::Create(Sim(0));
  const Stream b_ = Stream::Create(Sim(1));
  Vector vector_ = Iota(100, 0);
  const Meter meter_;
};

TEST_F(MixedVectorTest, CostsNothingOfADeviceUntilItMeetsOne) {
  const uint64_t pinned = PinnedAllocator(Sim())->Stats().allocations;
  for (int i = 0; i < 1000; ++i) vector_.push_back(vector_[i]);
  Vector copy = vector_;
  std::ranges::sort(copy.HostWrite());
  LaunchAdd(Stream(), copy, 1);
  EXPECT_EQ(copy.back(), 100);
  EXPECT_EQ(meter_.Read(), sim::Counters());
  EXPECT_EQ(PinnedAllocator(Sim())->Stats().allocations, pinned);
}

TEST_F(MixedVectorTest, IsMadeAsStdVectorIs) {
  std::istringstream text("abc");
  EXPECT_THAT(Vector(std::istreambuf_iterator<char>(text), {}), ElementsAre('a', 'b', 'c'));
  EXPECT_THAT(Vector(2), ElementsAre(0, 0));
  EXPECT_THAT(Vector(2, 7), ElementsAre(7, 7));
  EXPECT_THAT((Vector{2, 7}), ElementsAre(2, 7));
  EXPECT_THAT(MixedVector<bool>(2, true), ElementsAre(true, true));
  EXPECT_EQ(vector_.get_allocator(), DefaultAllocator());
}

TEST_F(MixedVectorTest, HoldsElementsOfAnOddSize) {
  struct Colour {
    uint8_t red, green, blue;
  };
  MixedVector<Colour> colours;
  for (uint8_t i = 0; i < 100; ++i) colours.push_back({i, 1, 2});
  colours.WriteOn(At(a_));
  EXPECT_EQ(colours[99]->red, 99);
}

TEST_F(MixedVectorTest, AReferenceCarriesTheValueThatWasRead) {
  auto old = vector_[5];
  vector_[5] *= 4;
  vector_[5] -= vector_[2];
  EXPECT_EQ(old, 5);
  EXPECT_EQ(vector_[5]--, 18);
  EXPECT_EQ(++vector_[5], 18);
  vector_[0] = vector_[1] = 9;
  EXPECT_EQ(vector_[0], 9);
}

TEST_F(MixedVectorTest, ReadingThroughANonConstVectorInvalidatesNothing) {
  vector_.ReadOn(At(a_));
  EXPECT_EQ(vector_[3] + vector_.at(4) + vector_.back() + *vector_.begin(), 106);
  EXPECT_TRUE(vector_.IsCurrent(Sim(0)));
}

TEST_F(MixedVectorTest, UploadsOnlyWhatChangedIntoTheSameBuffer) {
  const int* buffer = vector_.ReadOn(At(a_)).data();
  const Meter meter;
  std::ranges::fill(vector_.HostWrite(10, 5), -1);
  vector_[90] = -2;
  EXPECT_EQ(vector_.ReadOn(At(a_)).data(), buffer);
  EXPECT_EQ(meter.Read().uploaded_bytes, 6 * sizeof(int));
  EXPECT_EQ(Vector(SeenOn(a_, vector_)), vector_);
}

TEST_F(MixedVectorTest, ScatteredWritesCostFewCopies) {
  vector_.ReadOn(At(a_));
  const Meter meter;
  for (int i = 0; i < 100; i += 3) vector_[i * 7 % 100] = -i;
  EXPECT_EQ(Vector(SeenOn(a_, vector_)), vector_);
  EXPECT_LE(meter.Read().uploads, 8);
}

TEST_F(MixedVectorTest, GrowsPastItsCapacityAfterAnUpload) {
  vector_.ReadOn(At(a_));
  for (int i = 100; i < 1000; ++i) vector_.push_back(i);
  EXPECT_EQ(SeenOn(a_, vector_), Iota(1000, 0));
}

TEST_F(MixedVectorTest, TheHostGoesOnDuringAnUploadAndWaitsForADownload) {
  Vector ones(1'000'000, 1);
  Ints seen;
  sim::Gate busy(a_);
  LaunchLook(a_, ones, seen);
  ones.back() = -1;
  LaunchAdd(a_, ones, 1);
  ones.Prefetch(a_);
  const sim::Gate later_work(a_);
  EXPECT_TRUE(ones.IsCurrent(Place()));
  busy.Open();
  EXPECT_EQ(ones.front(), 2);
  EXPECT_EQ(ones.back(), 0);
  EXPECT_TRUE(seen == Ints(1'000'000, 1));
  EXPECT_EQ(meter_.Read().downloads, 1);
}

TEST_F(MixedVectorTest, APeerDoesNotWaitForADownloadInFlight) {
  const sim::Gate busy(a_);
  LaunchIota(a_, vector_, 5, 0);
  vector_.Prefetch(a_);
  vector_.ReadOn(At(b_));
  EXPECT_EQ(meter_.Read().peer_copies, 1);
}

TEST_F(MixedVectorTest, SizeChangesThatNeedNoValuesDownloadNothing) {
  LaunchAdd(a_, vector_, 1);
  vector_.reserve(1000);
  vector_.resize(50);
  vector_.pop_back();
  vector_.shrink_to_fit();
  EXPECT_EQ(SeenOn(a_, vector_), Iota(49, 1));
  vector_.assign(3, 7);
  LaunchAdd(a_, vector_, 1);
  vector_.clear();
  EXPECT_EQ(meter_.Read().downloads, 0);
}

TEST_F(MixedVectorTest, CopiesShareEveryBufferUntilOneChanges) {
  const int* on_device = vector_.ReadOn(At(a_)).data();
  Vector copy = vector_;
  EXPECT_EQ(copy.data(), vector_.data());
  EXPECT_EQ(copy.ReadOn(At(a_)).data(), on_device);
  LaunchAdd(a_, copy, 1);
  EXPECT_EQ(meter_.Read().uploads, 1);
  EXPECT_EQ(SeenOn(a_, vector_), Iota(100, 0));
  EXPECT_EQ(copy, Iota(100, 1));
}

TEST_F(MixedVectorTest, AnOpenSpanForbidsWhatWouldMissItsWrites) {
  vector_.shrink_to_fit();
  Vector moved;
  {
    const WriteSpan span = vector_.HostWrite();
    moved = std::exchange(vector_, {});
    LODEN_EXPECT_ERROR(moved.ReadOn(At(a_)), kFailedPrecondition, "used on a device");
    LODEN_EXPECT_ERROR(moved.WriteOn(At(a_)), kFailedPrecondition, "used on a device");
    LODEN_EXPECT_ERROR(moved.OverwriteOn(At(a_), 1), kFailedPrecondition, "used on a device");
    LODEN_EXPECT_ERROR(vector_ = moved, kFailedPrecondition, "be copied");
    LODEN_EXPECT_ERROR(moved.push_back(1), kFailedPrecondition, "reallocate");
    LODEN_EXPECT_ERROR(moved.reserve(1000), kFailedPrecondition, "reallocate");
    Add({span.data(), span.size()}, 1);
  }
  EXPECT_EQ(SeenOn(a_, moved), Iota(100, 1));
}

TEST_F(MixedVectorTest, BadCallsLeaveItAsItWas) {
  LimitAllocator full(DefaultAllocator(Sim()), 0);
  const Vector other = {1};
  const auto throwing = std::views::iota(0, 5) | std::views::transform([](int i) {
                          return i < 3 ? i : throw std::domain_error("bad input");
                        });
  LODEN_EXPECT_ERROR(vector_.at(100), kOutOfRange, "index 100 in a MixedVector of 100");
  LODEN_EXPECT_ERROR((void)vector_.HostWrite(99, 2), kOutOfRange, "do not fit");
  LODEN_EXPECT_ERROR(vector_.erase(vector_.end()), kOutOfRange, "iterator");
  LODEN_EXPECT_ERROR(vector_.insert(other.begin(), 1), kOutOfRange, "iterator");
  LODEN_EXPECT_ERROR(vector_.resize(~size_t{0}), kOutOfRange, "too many");
  LODEN_EXPECT_ERROR(vector_.OverwriteOn(At(a_), size_t{1} << 62), kOutOfRange, "too many");
  LODEN_EXPECT_ERROR(vector_.ReadOn({b_, full}), kInvalidArgument, "an allocator for sim:0");
  LODEN_EXPECT_ERROR(Vector().pop_back(), kOutOfRange, "empty");
  EXPECT_THROW(vector_.reserve(Vector::max_size()), OutOfMemory);
  EXPECT_THROW(vector_.OverwriteOn({a_, full}, 1000), OutOfMemory);
  EXPECT_THROW(vector_.assign_range(throwing), std::domain_error);
  EXPECT_EQ(vector_, Iota(100, 0));
}

TEST_F(MixedVectorTest, AHostReadThrowsTheWritersFailure) {
  LaunchAdd(a_, vector_, 1);
  a_.Enqueue([] { throw std::domain_error("bad input"); });
  EXPECT_THROW(EXPECT_EQ(vector_[0], 1), std::domain_error);
  EXPECT_EQ(vector_[0], 1);
}

TEST_F(MixedVectorTest, AHostReadHappensEvenIfItsResultIsUnused) {
  LaunchAdd(a_, vector_, 1);
  a_.Enqueue([] { throw std::domain_error("bad input"); });
  EXPECT_THROW(vector_.HostRead(), std::domain_error);
  vector_.HostRead();
  EXPECT_TRUE(vector_.IsCurrent(Place()));
}

TEST_F(MixedVectorTest, ConcurrentReadersTransferOnceToEachSide) {
  const std::array streams = {Stream(), Stream(), a_, b_, b_, Stream::Create(Sim(1))};
  for (int round = 1; round <= 50; ++round) {
    LaunchAdd(round % 2 == 0 ? a_ : Stream(), vector_, 1);
    const Meter meter;
    std::latch start(std::ssize(streams));
    OnThreads(std::ssize(streams), [&](int thread) {
      start.arrive_and_wait();
      EXPECT_EQ(SeenOn(streams[thread], Vector(vector_)), Iota(100, round));
      EXPECT_EQ(SeenOn(streams[thread], vector_), Iota(100, round));
    });
    const sim::Counters cost = meter.Read();
    EXPECT_EQ(cost.uploads + cost.downloads + cost.peer_copies, 2);
  }
}

TEST_F(MixedVectorTest, ThreadsMayChangeTheirOwnCopies) {
  for (int round = 0; round < 50; ++round) {
    std::vector<Vector> copies(4, Iota(10, 0));
    LaunchAdd(a_, copies[0], round);
    std::ranges::fill(copies, Vector(copies[0]));
    OnThreads(4, [&](int thread) {
      LaunchAdd(thread % 2 == 0 ? b_ : Stream(), copies[thread], thread);
      EXPECT_EQ(copies[thread], Iota(10, round + thread));
    });
  }
}

}  // namespace
}  // namespace loden::test

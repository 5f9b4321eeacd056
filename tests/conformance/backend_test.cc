// What every back end must do.

#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <numeric>
#include <stdexcept>

#include "loden/core/handle_pool.h"
#include "loden/memory/default_allocator.h"
#include "loden/memory/mixed_vector.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/places.h"
#include "loden/tests/memory/support.h"

namespace loden::test {
namespace {

constexpr size_t kBytes = 1000;

// Memory straight from a back end, with none of the ordering that an Allocation adds.
class RawBlock {
 public:
  RawBlock(Place place, MemoryKind kind, size_t bytes = kBytes)
      : place_(place),
        kind_(kind),
        bytes_(bytes),
        data_(static_cast<uint8_t*>(place.backend().Allocate(place.device(), kind, bytes))) {}
  ~RawBlock() { place_.backend().Free(place_.device(), kind_, data_, bytes_); }
  RawBlock(const RawBlock&) = delete;
  RawBlock& operator=(const RawBlock&) = delete;

  uint8_t* data() const { return data_; }

 private:
  Place place_;
  MemoryKind kind_;
  size_t bytes_;
  uint8_t* data_;
};

Bytes ReadBack(const Stream& stream, const void* data) {
  Bytes bytes(kBytes);
  Backend& backend = stream.place().backend();
  backend.Copy(stream.native(), bytes.data(), Place(), data, stream.place(), kBytes);
  backend.Synchronize(stream.native());
  return bytes;
}

void Dawdle(const Stream& stream) {
  stream.Enqueue([] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
}

LODEN_SUITE_ON_EVERY_BACKEND(AnyBackend);

TEST_P(AnyBackend, NamesItsDevices) {
  const std::vector<Place> places = Place::AllOf(GetParam());
  ASSERT_EQ(places.size(), place().backend().DeviceCount());
  for (const Place device : places) EXPECT_EQ(Place(StrCat(device)), device);
  LODEN_EXPECT_ERROR(Place(GetParam(), places.size()), kNotFound, "no device");
}

TEST_P(AnyBackend, AlignsItsMemory) {
  for (const MemoryKind kind : {MemoryKind::kDevice, MemoryKind::kPinned}) {
    for (const size_t bytes : {size_t{1}, kBytes, 2 * kMiB + 1}) {
      const RawBlock block(place(), kind, bytes);
      ASSERT_NE(block.data(), nullptr);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data()) % kBackendAlignment, 0);
    }
  }
}

TEST_P(AnyBackend, GoesOnAfterRunningOutOfMemory) {
  EXPECT_EQ(place().backend().Allocate(0, MemoryKind::kDevice, size_t{1} << 60), nullptr);
  const Stream stream = Stream::Create(place());
  const RawBlock block(place(), MemoryKind::kDevice);
  place().backend().Fill(stream.native(), block.data(), 1, kBytes);
  EXPECT_EQ(ReadBack(stream, block.data()), Bytes(kBytes, 1));
}

TEST_P(AnyBackend, CopiesAndFillsInOrderAtOddOffsets) {
  Backend& backend = place().backend();
  const Stream stream = Stream::Create(place());
  const RawBlock pinned(place(), MemoryKind::kPinned);
  const RawBlock device(place(), MemoryKind::kDevice);
  Bytes expected(kBytes);
  std::iota(expected.begin(), expected.end(), 0);
  std::ranges::copy(expected, pinned.data());

  backend.Copy(stream.native(), device.data(), place(), pinned.data(), Place(), kBytes);
  backend.Fill(stream.native(), device.data() + 3, 0xab, 7);
  backend.Copy(stream.native(), device.data() + 501, place(), device.data() + 1, place(), 99);

  std::fill_n(&expected[3], 7, 0xab);
  std::copy_n(&expected[1], 99, &expected[501]);
  EXPECT_EQ(ReadBack(stream, device.data()), expected);
}

TEST_P(AnyBackend, RunsHostTasksInOrder) {
  const Stream stream = Stream::Create(place());
  std::vector<int> order;
  Dawdle(stream);
  for (int task = 0; task < 100; ++task) stream.Enqueue([&, task] { order.push_back(task); });
  stream.Synchronize();
  EXPECT_EQ(order.size(), 100);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST_P(AnyBackend, AnEventThatWasNeverRecordedIsDone) {
  Backend& backend = place().backend();
  const NativeEvent event = backend.CreateEvent(0);
  const Stream stream = Stream::Create(place());
  EXPECT_TRUE(backend.IsDone(event));
  backend.Synchronize(event);
  backend.Wait(stream.native(), event);
  stream.Synchronize();
  internal::HandlePool<NativeEvent>::Put(place(), event);  // Events are never destroyed.
}

TEST_P(AnyBackend, AWaitHoldsAcrossDevicesAndAfterItsEventIsReused) {
  const Place other = Place::AllOf(GetParam()).back();
  const Stream producer = Stream::Create(place());
  const Stream idle = Stream::Create(place());
  const Stream consumer = Stream::Create(other);
  const RawBlock from(place(), MemoryKind::kDevice);
  const RawBlock to(other, MemoryKind::kDevice);
  Dawdle(producer);
  place().backend().Fill(producer.native(), from.data(), 7, kBytes);
  consumer.Wait(producer.Record());
  idle.Record();  // Gets the same event from the pool.
  other.backend().Copy(consumer.native(), to.data(), other, from.data(), place(), kBytes);
  EXPECT_EQ(ReadBack(consumer, to.data()), Bytes(kBytes, 7));
}

TEST_P(AnyBackend, AnAdoptedStreamMayBeDestroyedWithWorkQueued) {
  if (place().is_cpu()) {
    LODEN_EXPECT_ERROR(Stream::Adopt(place(), nullptr), kInvalidArgument, "no streams");
    return;
  }
  const NativeStream native = place().backend().CreateStream(0);
  const auto memory = DefaultAllocator(place())->Allocate(kBytes);
  {
    const Stream adopted = Stream::Adopt(place(), native.handle);
    EXPECT_EQ(adopted.native().handle, native.handle);
    Dawdle(adopted);
    FillBytes(adopted, *memory, 0, kBytes, 3);
  }
  place().backend().DestroyStream(native);
  EXPECT_TRUE(Holds(*memory, 3));
}

TEST_P(AnyBackend, AFailureInQueuedWorkIsThrownOnce) {
  const Stream stream = Stream::Create(place());
  const auto fail_and_wait = [&] {
    stream.Enqueue([] { throw std::domain_error("bad input"); });
    stream.Synchronize();
  };
  EXPECT_THROW(fail_and_wait(), std::domain_error);
  EXPECT_NO_THROW(stream.Synchronize());
}

TEST_P(AnyBackend, ThreadsMayShareAStream) {
  const Stream stream = Stream::Create(place());
  std::atomic<int> tasks = 0;
  OnThreads(4, [&](int /*thread*/) {
    for (int task = 0; task < 50; ++task) {
      stream.Enqueue([&] { ++tasks; });
      stream.Record().Synchronize();
    }
  });
  EXPECT_EQ(tasks, 200);
}

TEST_P(AnyBackend, BacksReservedAddressesPageByPage) {
  constexpr size_t kPage = VirtualRange::kPageBytes;
  const auto range = place().backend().ReserveAddresses(0, 1024 * kPage);
  if (range == nullptr) GTEST_SKIP() << place() << " cannot reserve addresses, which is optional";
  const Stream stream = Stream::Create(place());
  std::byte* across_pages = range->data() + 6 * kPage - kBytes / 2;
  ASSERT_TRUE(range->Commit(4 * kPage, 2 * kPage));
  ASSERT_TRUE(range->Commit(6 * kPage, kPage));
  range->Decommit(4 * kPage, kPage);
  place().backend().Fill(stream.native(), across_pages, 9, kBytes);
  EXPECT_EQ(ReadBack(stream, across_pages), Bytes(kBytes, 9));
  range->Decommit(5 * kPage, 2 * kPage);
}

TEST_P(AnyBackend, CopiesToAndFromAnotherBackend) {
  const Stream here = Stream::Create(place());
  const Stream there = Stream::Create(Sim(1));
  const auto ours = DefaultAllocator(place())->Allocate(kBytes);
  const auto theirs = DefaultAllocator(Sim(1))->Allocate(kBytes);
  FillBytes(here, *ours, 0, kBytes, 1);
  CopyBytes(there, *theirs, 0, *ours, 0, kBytes);
  FillBytes(here, *ours, 0, kBytes, 2);
  CopyBytes(here, *ours, 0, *theirs, 0, kBytes);
  EXPECT_TRUE(Holds(*ours, 1));
}

TEST_P(AnyBackend, MirrorsAVector) {
  const Stream stream = Stream::Create(place());
  MixedVector<uint8_t> vector(kBytes, 1);
  place().backend().Fill(stream.native(),
                         vector.WriteOn({stream, *DefaultAllocator(place())}).data(), 2, 1);
  vector.back() = 3;
  Bytes expected(kBytes, 1);
  expected.front() = 2;
  expected.back() = 3;
  EXPECT_EQ(ReadBack(stream, vector.ReadOn({stream, *DefaultAllocator(place())}).data()), expected);
}

TEST_P(AnyBackend, WorksInAForkedChildOrSaysWhyNot) {
  const bool survives = place().backend().traits().survives_fork;
  InChildProcess([&] {
    if (survives) return Stream::Create(place()).Synchronize();
    LODEN_EXPECT_ERROR(Stream::Create(place()), kDevice, "before fork()");
  });
}

TEST(CudaPlugin, FindsNoDevicesWithNoDriver) {
  if (!std::filesystem::exists("libloden_cuda.so")) GTEST_SKIP() << "built without CUDA";
  if (std::filesystem::exists("/dev/nvidiactl")) GTEST_SKIP() << "this machine has a driver";
  EXPECT_TRUE(Place::AllOf("cuda").empty());
  LODEN_EXPECT_ERROR(Place("cuda:0"), kNotFound, "finds 0 devices");
}

}  // namespace
}  // namespace loden::test

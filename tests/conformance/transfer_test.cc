// Copies between a device and pageable memory.

#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <semaphore>
#include <stdexcept>

#include "loden/memory/default_allocator.h"
#include "loden/memory/staging.h"
#include "loden/tests/kit/places.h"
#include "loden/tests/memory/support.h"

namespace loden::test {
namespace {

// Keeps a stream busy until it is opened. It gives way in the end, so that a test cannot hang.
class Obstacle {
 public:
  explicit Obstacle(const Stream& stream) {
    stream.Enqueue([state = state_] {
      state->gave_way = !state->opened.try_acquire_for(std::chrono::seconds(20));
    });
  }

  // Whether it held until now.
  bool Open() {
    const bool held = !state_->gave_way;
    state_->opened.release();
    return held;
  }

 private:
  struct State {
    std::binary_semaphore opened{0};
    std::atomic<bool> gave_way = false;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

class AnyTransfer : public OnEveryBackend {
 protected:
  static std::shared_ptr<Allocation> Noise(size_t bytes, uint64_t seed) {
    auto block = DefaultAllocator()->Allocate(bytes);
    auto* data = static_cast<uint8_t*>(block->Write(Stream()));
    for (size_t i = 0; i < bytes; ++i) data[i] = ((i + seed) * 0x9e3779b97f4a7c15) >> 56;
    return block;
  }

  // As CUDA does it. On its own, `sim` needs no staging for a download.
  void StagedDownload(const Stream& stream, const internal::Transfer& transfer) const {
    transfer.to.log().EndWriteAt(internal::StageDownload(stream, transfer, false));
  }

  static bool Same(const Allocation& a, size_t a_offset, const Allocation& b, size_t b_offset,
                   size_t bytes) {
    return std::memcmp(static_cast<const uint8_t*>(a.Read(Stream())) + a_offset,
                       static_cast<const uint8_t*>(b.Read(Stream())) + b_offset, bytes) == 0;
  }

  static constexpr size_t kSizes[] = {1,          64 * kKiB,   64 * kKiB + 1, 256 * kKiB + 1,
                                      kMiB + 123, 9 * kMiB - 1};
};
INSTANTIATE_TEST_SUITE_P(, AnyTransfer, testing::Values("sim", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(AnyTransfer, MovesExactlyTheBytesAskedFor) {
  const Stream stream = Stream::Create(place());
  const std::shared_ptr<ThreadPool> threads = MakeThreadPool(3);
  Random random(1);
  for (const size_t bytes : kSizes) {
    for (const Stream& on : {stream, Stream(), Stream::Default(place())}) {
      SCOPED_TRACE(StrCat(bytes, " bytes on ", on.place()));
      const size_t from = random.Below(64);
      const size_t via = random.Below(64);
      const size_t to = random.Below(64);
      const auto source = Noise(bytes + 64, random.Below(1000));
      const auto device = DefaultAllocator(place())->Allocate(bytes + 64, kDefaultAlignment, on);
      const auto untouched = Noise(bytes + 64, 0);
      CopyBytes(on, *device, via, *source, from, bytes, *threads);
      for (const bool staged : {false, true}) {
        const auto back = Noise(bytes + 64, 0);
        if (staged) {
          StagedDownload(stream, {*back, to, *device, via, bytes, threads.get()});
        } else {
          CopyBytes(on, *back, to, *device, via, bytes);
        }
        EXPECT_TRUE(Same(*back, to, *source, from, bytes));
        EXPECT_TRUE(Same(*back, 0, *untouched, 0, to));
        EXPECT_TRUE(Same(*back, to + bytes, *untouched, to + bytes, 64 - to));
      }
    }
  }
}

TEST_P(AnyTransfer, NeitherDirectionWaitsForABusyStream) {
  const Stream stream = Stream::Create(place());
  for (const size_t bytes : kSizes) {
    const auto source = Noise(bytes, 1);
    const auto back = Noise(bytes, 2);
    const auto device = DefaultAllocator(place())->Allocate(bytes);
    FillBytes(stream, *device, 0, bytes, 0);  // A driver may wait when it first loads a kernel.
    Obstacle obstacle(stream);
    CopyBytes(stream, *device, 0, *source, 0, bytes);
    std::memset(source->Write(Stream()), 0, bytes);
    StagedDownload(stream, {*back, 0, *device, 0, bytes});
    FillBytes(stream, *device, 0, bytes, 0);
    EXPECT_TRUE(obstacle.Open()) << "the host waited, at " << bytes << " bytes";
    EXPECT_TRUE(Same(*back, 0, *Noise(bytes, 1), 0, bytes)) << bytes;
  }
}

TEST_P(AnyTransfer, ADownloadLeavesAnEarlierFailureToItsReader) {
  const Stream stream = Stream::Create(place());
  const auto device = DefaultAllocator(place())->Allocate(8);
  const auto back = Noise(8, 0);
  FillBytes(stream, *device, 0, 8, 1);
  stream.Enqueue([] { throw std::domain_error("bad input"); });
  EXPECT_NO_THROW(StagedDownload(stream, {*back, 0, *device, 0, 8}));
  EXPECT_THROW(back->Read(Stream()), std::domain_error);
}

}  // namespace
}  // namespace loden::test

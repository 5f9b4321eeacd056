// The back end beside a program that calls CUDA itself.

#include "loden/memory/allocators/arena_allocator.h"
#include "loden/memory/allocators/driver_pool_allocator.h"
#include "loden/memory/default_allocator.h"
#include "loden/tests/cuda/own_kernels.h"
#include "loden/tests/cuda/support.h"

namespace loden::test {
namespace {

using Embedder = OnCuda;

TEST_F(Embedder, ItsDefaultStreamsAreOrderedWithLodensOnAnyThread) {
  for (cudaStream_t handle : {cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread}) {
    SCOPED_TRACE(StrCat("the handle ", static_cast<void*>(handle)));
    const Context adopted(place(), {.stream = Stream::Adopt(place(), handle)});
    const DenseTensor x = PlusOne(adopted, Zeros(adopted, {1000}));
    Delay(adopted.stream());
    LODEN_CUDA_CHECK(cudaMemsetAsync(x.WriteBytes(adopted.stream()), 0, 4000, handle));
    DenseTensor y = PlusOne(adopted, x);
    OnThreads(1, [&](int /*thread*/) { EXPECT_NO_THROW(y = PlusOne(ctx_, PlusOne(adopted, y))); });
    EXPECT_THAT(ToVector<float>(y), Each(3));
  }
}

TEST_F(Embedder, ItsStrictCaptureSurvivesLodensOtherThreads) {
  cudaStream_t stream = nullptr;
  LODEN_CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  {
    const auto arena = std::make_shared<ArenaAllocator>(DefaultAllocator(place()));
    const Context ctx(place(), {Stream::Adopt(place(), stream), arena});
    const DenseTensor x = Zeros(ctx_, {1000});
    PlusOne(ctx, PlusOne(ctx, x));
    arena->Reset();
    ctx.Synchronize();

    DenseTensor y;
    LODEN_CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    EXPECT_NO_THROW({
      const Context again(place(), {.stream = Stream::Adopt(place(), stream)});
      y = PlusOne(ctx, PlusOne(ctx, x));
      MixedVector<float>(3).ReadOn(ctx);
    });
    OnThreads(1, [&](int /*thread*/) {
      EXPECT_NO_THROW({
        const Context other(place(), {Stream::Create(place()), Cache(place())});
        EXPECT_THAT(ToVector<float>(PlusOne(other, x)), Each(1));
      });
    });
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    LODEN_CUDA_CHECK(cudaStreamEndCapture(stream, &graph));
    LODEN_CUDA_CHECK(cudaGraphInstantiate(&executable, graph, 0));
    LODEN_CUDA_CHECK(cudaGraphDestroy(graph));
    Copy(ctx, x, FromVector(Floats(1000, 5)));
    LODEN_CUDA_CHECK(cudaGraphLaunch(executable, stream));
    EXPECT_THAT(ToVector<float>(y), Each(7));
    LODEN_CUDA_CHECK(cudaGraphExecDestroy(executable));
  }
  LODEN_CUDA_CHECK(cudaStreamDestroy(stream));
}

TEST_F(Embedder, MemoryThatItPinnedIsReadBeforeAnUploadReturns) {
  void* pinned = nullptr;
  LODEN_CUDA_CHECK(cudaMallocHost(&pinned, kKiB));
  const auto host = WrapMemory(pinned, kKiB, Place(), Stream(), [=] { cudaFreeHost(pinned); });
  const auto device = DefaultAllocator(place())->Allocate(kKiB);
  FillBytes(Stream(), *host, 0, kKiB, 1);
  Delay(ctx_.stream());
  CopyBytes(ctx_.stream(), *device, 0, *host, 0, kKiB);
  FillBytes(Stream(), *host, 0, kKiB, 2);
  EXPECT_TRUE(Holds(*device, 1));
}

TEST_F(Embedder, SmallBlocksDoNotPinTheMemoryOfALargeOne) {
  ASSERT_NE(place().backend().ReserveAddresses(0, VirtualRange::kPageBytes), nullptr);
  const auto cache = Cache(place());
  const auto filled = [&](size_t bytes) {
    auto block = cache->Allocate(bytes, kDefaultAlignment, ctx_.stream());
    FillBytes(ctx_.stream(), *block, 0, bytes, 1);
    return block;
  };
  filled(1160 * kMiB);
  std::vector<std::shared_ptr<Allocation>> kept(30);
  for (size_t i = 0; i < kept.size(); ++i) kept[i] = filled(kMiB + i * kMiB / 30);
  EXPECT_EQ(Download(*filled(1160 * kMiB), 1160 * kMiB - 1, 1), Bytes{1});
  EXPECT_LE(cache->Stats().peak_reserved_bytes, 1300 * kMiB);
  cache->Release();
  EXPECT_LE(cache->Stats().reserved_bytes, 64 * kMiB);
  for (const auto& block : kept) EXPECT_TRUE(Holds(*block, 1));
}

TEST_F(Embedder, PagesKeepTheirBytesWhileTheirNeighboursComeAndGo) {
  constexpr size_t kPage = VirtualRange::kPageBytes;
  constexpr size_t kPages = 40;
  const auto range = place().backend().ReserveAddresses(0, kPages * kPage);
  ASSERT_NE(range, nullptr);
  std::vector<uint8_t> values(kPages);  // Zero for a page that is not committed.
  Random random(1);
  for (uint8_t step = 1; step < 60; ++step) {
    const size_t first = random.Below(kPages);
    const size_t most = std::min(kPages, first + 1 + random.Below(20));
    const bool commit = values[first] == 0;
    size_t last = first;
    while (last < most && (values[last] == 0) == commit) values[last++] = commit ? step : 0;
    const size_t bytes = (last - first) * kPage;
    if (commit) {
      ASSERT_TRUE(range->Commit(first * kPage, bytes));
      LODEN_CUDA_CHECK(cudaMemset(range->data() + first * kPage, step, bytes));
    } else {
      range->Decommit(first * kPage, bytes);
    }
    for (size_t page = 0; page < kPages; ++page) {
      uint8_t value = 0;
      if (values[page] != 0)
        LODEN_CUDA_CHECK(cudaMemcpy(&value, range->data() + page * kPage, 1, cudaMemcpyDefault));
      ASSERT_EQ(value, values[page]) << "page " << page << " at step " << int{step};
    }
  }
  for (size_t page = 0; page < kPages; ++page) {
    if (values[page] != 0) range->Decommit(page * kPage, kPage);
  }
}

TEST_F(Embedder, EveryKindOfMemoryCrossesBetweenDevicesAndItsDeviceStaysCurrent) {
  if (Place::AllOf("cuda").size() < 2) GTEST_SKIP() << "this machine has one CUDA device";
  const Place second("cuda:1");
  for (const std::shared_ptr<Allocator>& allocator : std::vector<std::shared_ptr<Allocator>>{
           Cache(second), System(second), std::make_shared<DriverPoolAllocator>(second)}) {
    const Context there(second, {.allocator = allocator});
    const DenseTensor y = PlusOne(there, To(there, PlusOne(ctx_, Zeros(ctx_, {1 << 20}))));
    EXPECT_THAT(ToVector<float>(To(ctx_, y)), Each(2));
  }
  int current = -1;
  LODEN_CUDA_CHECK(cudaGetDevice(&current));
  EXPECT_EQ(current, 0);
  LODEN_EXPECT_ERROR(Stream::Adopt(second, ctx_.stream().native().handle), kInvalidArgument,
                     "a stream of cuda:0");
}

}  // namespace
}  // namespace loden::test

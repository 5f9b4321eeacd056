#include "loden/framework/accessor.h"

#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using enum DataType;

static_assert(std::is_trivially_copyable_v<Accessor<float, 3>>);
static_assert(std::is_same_v<decltype(ReadAccessor<float, 1>(DenseTensor())[0]), const float&>);

TEST(Accessor, ReadsAndWritesEveryLayout) {
  Array array{{2, 3, 4}, Iota(24)};
  for (const Layout layout : kLayouts) {
    const DenseTensor tensor = TensorOf(Context(), array, kInt16, layout);
    const auto x = ReadAccessor<int16_t, 3>(tensor);
    EXPECT_EQ(x.extent(2), 4);
    EXPECT_EQ(x.stride(1), tensor.strides()[1]);
    for (int i = 0; i < 24; ++i) {
      EXPECT_EQ(x(i / 12, i / 4 % 3, i % 4), i) << layout;
      EXPECT_EQ(x[i / 12][i / 4 % 3][i % 4], i) << layout;
    }
    WriteAccessor<int16_t, 3>(tensor)[1](0, 2) = -1;
    Array changed = array;
    changed(1, 0, 2) = -1;
    EXPECT_THAT(tensor, TensorEq(changed)) << layout;
  }
}

TEST(Accessor, TakesScalarsAndBroadcasts) {
  const DenseTensor scalar = FromVector<double>({7}, {});
  EXPECT_EQ((ReadAccessor<double, 0>(scalar)()), 7);
  EXPECT_EQ((ReadAccessor<double, 2>(scalar.BroadcastTo({5, 5}))(4, 4)), 7);
}

TEST(Accessor, ChecksBeforeItCountsAsAWrite) {
  const DenseTensor x = Zeros(Context(), {2, 3});
  const uint64_t version = x.version();
  LODEN_EXPECT_ERROR((WriteAccessor<double, 2>(x)), kInvalidArgument,
                     "float64 elements, not float32");
  LODEN_EXPECT_ERROR((WriteAccessor<float, 1>(x)), kInvalidArgument, "rank 1, not shape [2, 3]");
  LODEN_EXPECT_ERROR((WriteAccessor<float, 2>(x.ReadOnly())), kFailedPrecondition, "read-only");
  LODEN_EXPECT_ERROR((WriteAccessor<float, 3>(x.BroadcastTo({2, 2, 3}))), kInvalidArgument,
                     "overlap");
  const Context sim("sim");
  Launch launch(sim);
  LODEN_EXPECT_ERROR((WriteAccessor<float, 2>(launch, x)), kInvalidArgument,
                     "on sim:0, not on cpu");
  LODEN_EXPECT_ERROR((ReadAccessor<float, 2>(To(sim, x))), kInvalidArgument,
                     "on cpu, not on sim:0");
  EXPECT_EQ(x.version(), version);
  WriteAccessor<float, 2>(x);
  EXPECT_GT(x.version(), version);
}

TEST(Accessor, WaitsForAQueuedDownloadAndAllocatesNothing) {
  const Context sim("sim");
  const DenseTensor arriving = Zeros(Context(), {100'000});
  Copy(sim, arriving, TensorOf(sim, Iota(100'000)));
  const uint64_t allocations = Context().allocator().Stats().allocations;
  EXPECT_EQ((ReadAccessor<float, 1>(arriving)[99'999]), 99'999);
  EXPECT_EQ(Context().allocator().Stats().allocations, allocations);
}

}  // namespace
}  // namespace loden::test

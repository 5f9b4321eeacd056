#include "loden/memory/allocators/limit_allocator.h"
#include "loden/memory/default_allocator.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

LODEN_TEST(Resize, KeepsCapacityAndValues) {
  DenseTensor x = TensorOf(ctx(), Iota(6), {2, 3});
  EXPECT_THAT(Measure(ctx(),
                      [&](const Context& ctx) {
                        x.Resize(ctx, {0});
                        EXPECT_EQ(x.capacity(), 6);
                        x.Resize(ctx, {3, 2});
                        x.Resize(ctx, {2, 2});
                      }),
              Allocations(0));
  EXPECT_THAT(x, TensorEq({0, 1, 2, 3}).WithShape({2, 2}));
  x.Resize(ctx(), {50});
  EXPECT_THAT(x.Slice(0, 0, 4), TensorEq({0, 1, 2, 3}));
}

LODEN_TEST(Resize, GrowthBySmallStepsAllocatesRarely) {
  const Usage usage = Measure(ctx(), [](const Context& ctx) {
    const DenseTensor one = TensorOf(ctx, {1});
    DenseTensor x;
    for (int64_t count = 1; count <= 1000; ++count) {
      x.Resize(ctx, {count});
      Copy(ctx, x.Slice(0, -1, count), one);
    }
    EXPECT_THAT(x, TensorEq(Doubles(1000, 1)));
  });
  EXPECT_THAT(usage, testing::AllOf(Allocations(testing::Lt(25)), NoLeaks()));
}

LODEN_TEST(Resize, NeverGrowsOverAnotherView) {
  const DenseTensor whole = TensorOf(ctx(), Iota(6));
  DenseTensor front = whole.Slice(0, 0, 2);
  EXPECT_EQ(front.capacity(), 2);
  front.Resize(ctx(), {4});
  Copy(ctx(), front, TensorOf(ctx(), {-1}));
  EXPECT_THAT(whole, TensorEq(Iota(6)));

  const DenseTensor alone = TensorOf(ctx(), Iota(6)).Slice(0, 2, 3);
  EXPECT_EQ(alone.capacity(), 4);
}

LODEN_TEST(Resize, PacksAStridedTensor) {
  DenseTensor x = TensorOf(ctx(), Iota(6), {2, 3}).Transpose();
  x.Resize(ctx(), {4});
  EXPECT_TRUE(x.is_contiguous());
  EXPECT_THAT(x, TensorEq({0, 3, 1, 4}));
}

TEST(Resize, ARefusalLeavesTheTensorAsItWas) {
  const Context cpu(Place(),
                    {.allocator = std::make_shared<LimitAllocator>(DefaultAllocator(), 64)});
  DenseTensor x = TensorOf(cpu, {1, 2});
  EXPECT_THROW(x.Resize(cpu, {100}), OutOfMemory);
  LODEN_EXPECT_ERROR(x.Resize(cpu, {INT64_MAX}), kOutOfRange, "overflows");
  LODEN_EXPECT_ERROR(x.Resize(Context("sim"), {3}), kInvalidArgument, "not on cpu");
  x = x.ReadOnly();
  LODEN_EXPECT_ERROR(x.Resize(cpu, {3}), kFailedPrecondition, "read-only [2] to [3]");
  EXPECT_THAT(x, TensorEq({1, 2}));
}

}  // namespace
}  // namespace loden::test

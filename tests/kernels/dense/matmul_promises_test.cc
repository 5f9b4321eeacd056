// What matrix products promise beyond their values: digits, special values and threads.

#include <filesystem>

#include "references.h"

namespace loden::test {
namespace {

// Equal terms round the same way at every step, which is the worst case for a running total.
LODEN_TEST(MatMul, DeepProductsKeepTheirDigits) {
  constexpr int64_t kDepth = 200'003;
  for (const DataType dtype : {DataType::kFloat32, DataType::kFloat64}) {
    const DenseTensor term = TensorOf(ctx(), {0.7}, dtype);
    const double total = kDepth * std::pow(ValuesOf(term)[0], 2);
    const auto layouts = [&](int64_t rows, int64_t columns) {
      return std::array{Clone(ctx(), term.BroadcastTo({rows, columns})),
                        Clone(ctx(), term.BroadcastTo({columns, rows})).Transpose()};
    };
    for (const Shape& shape : {Shape{1, 1}, {1, 3}, {3, 1}, {2, 3}}) {
      for (const DenseTensor& a : layouts(shape[0], kDepth)) {
        for (const DenseTensor& b : layouts(kDepth, shape[1])) {
          EXPECT_TRUE(IsClose(MatMul(ctx(), a, b), {shape, Doubles(shape.numel(), total)}))
              << a.strides() << b.strides();
        }
      }
    }
  }
}

LODEN_TEST(MatMul, ProductsKeepNanAndInfinities) {
  for (const DataType dtype : kFloatTypes) {
    EXPECT_TRUE(Holds(MatMul(ctx(), TensorOf(ctx(), {kInf, 1, 0, 1}, {2, 2}, dtype),
                             TensorOf(ctx(), {0, 1, kInf, 1, 1, 1}, {2, 3}, dtype)),
                      {kNan, kInf, kInf, 1, 1, kNan}));
  }
}

[[noreturn]] void MultiplyOnALentPool() {
  const auto thread_count = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  const auto pool = std::make_shared<CountingPool>();
  const Context ctx(Place(), {.thread_pool = pool});
  for (const DataType dtype : kFloatTypes) {
    const DenseTensor x = Zeros(ctx, {400, 400}, dtype);
    const auto threads = thread_count();
    MatMul(ctx, x, x);
    EXPECT_GT(pool->TakeCount(), 0);
    EXPECT_EQ(thread_count(), threads);
  }
  std::exit(testing::Test::HasFailure() ? 1 : 0);
}

// In a new process, where no other pool has threads yet.
TEST(MatMul, RunsOnTheContextsPoolAndStartsNoThreads) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(MultiplyOnALentPool(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace loden::test

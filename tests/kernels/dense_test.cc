#include <algorithm>
#include <cmath>
#include <filesystem>

#include "awkward_sizes.h"
#include "loden/loden.h"
#include "loden/tests/kit/counting_pool.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/targets.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

constexpr DataType kFloat = DataType::kFloat32;

Expected PlainAdd(const DenseTensor& a, const DenseTensor& b) {
  const Shape shape = BroadcastShapes(a.shape(), b.shape());
  Expected sum{shape, ValuesOf(a.BroadcastTo(shape))};
  const Doubles right = ValuesOf(b.BroadcastTo(shape));
  for (size_t i = 0; i < right.size(); ++i) sum.values[i] += right[i];
  return sum;
}

// The reduced axes stay, with extent 1.
Expected PlainSum(const DenseTensor& x, const Dims& axes) {
  Dims extents = x.shape().dims();
  for (const int64_t axis : axes) extents[x.shape().Axis(axis)] = 1;
  const Shape shape = extents;
  Expected sum{shape, Doubles(shape.numel()), Doubles(shape.numel())};
  const Doubles values = ValuesOf(x);
  for (int64_t i = 0; i < x.numel(); ++i) {
    int64_t target = 0;
    int64_t rest = i;
    for (int axis = x.rank() - 1; axis >= 0; rest /= x.extent(axis--)) {
      target += rest % shape[axis] * shape.Product(axis + 1, x.rank());
    }
    sum.values[target] += values[i];
    sum.scales[target] += std::abs(values[i]);
  }
  return sum;
}

Expected PlainNormalize(const DenseTensor& x) {
  Expected unit{x.shape(), ValuesOf(x)};
  for (int64_t first = 0; first < x.numel(); first += x.extent(-1)) {
    const std::span row = std::span(unit.values).subspan(first, x.extent(-1));
    double squares = 0;
    for (const double value : row) squares += value * value;
    for (double& value : row) value /= std::max(std::sqrt(squares), kDefaultNormEpsilon);
  }
  return unit;
}

Expected PlainProduct(const DenseTensor& a, const DenseTensor& b) {
  const Doubles left = ValuesOf(a);
  const Doubles right = ValuesOf(b);
  const int64_t depth = a.extent(1);
  const int64_t columns = b.extent(1);
  Expected product{{a.extent(0), columns}};
  for (int64_t i = 0; i < product.shape.numel(); ++i) {
    double total = 0;
    double scale = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const double term = left[i / columns * depth + k] * right[k * columns + i % columns];
      total += term;
      scale += std::abs(term);
    }
    product.values.push_back(total);
    product.scales.push_back(scale);
  }
  return product;
}

LODEN_SUITE_ON_EVERY_TARGET(Dense);

TEST_P(Dense, AddsEveryDtypeWidthAndLayout) {
  for (const DataType dtype : RealDataTypes()) {
    if (dtype == DataType::kBool) continue;
    for (const int64_t width : kWidths) {
      const DenseTensor a = RandomTensor(ctx(), {9, width}, dtype, 1);
      const DenseTensor b = RandomTensor(ctx(), {9, width}, dtype, 2);
      const DenseTensor column = RandomTensor(ctx(), {2, 9, 1}, dtype, 3);
      for (const DenseTensor& other : {b, Scattered(ctx(), b), b.Select(0, 4), column}) {
        const DenseTensor sum = Add(ctx(), a, other);
        ASSERT_EQ(sum.dtype(), dtype);
        ASSERT_TRUE(IsClose(sum, PlainAdd(a, other)));
      }
    }
  }
}

TEST_P(Dense, AddsScalarsAndSpecialValues) {
  const DenseTensor scalar = TensorOf(ctx(), {2}, Shape());
  EXPECT_TRUE(IsClose(Add(ctx(), scalar, scalar), {Shape(), {4}}));
  for (const DataType dtype : kFloatTypes) {
    EXPECT_TRUE(Holds(Add(ctx(), TensorOf(ctx(), {kInf, kInf, kNan}, dtype),
                          TensorOf(ctx(), {1, -kInf, 1}, dtype)),
                      {kInf, kNan, kNan}));
  }
  const DenseTensor largest = TensorOf(ctx(), {INT32_MAX}, DataType::kInt32);
  EXPECT_TRUE(Holds(Add(ctx(), largest, largest), {-2}));
}

TEST_P(Dense, AddsIntoOutputsThatBypassTheCache) {
  for (const auto& [dtype, width] : {std::pair(kFloat, 1001), {DataType::kBFloat16, 33}}) {
    const int64_t rows = kStreamedBytes / SizeOf(dtype) / width + 1;
    const DenseTensor column = RandomTensor(ctx(), {rows, 1}, dtype, 1);
    const DenseTensor row = RandomTensor(ctx(), {width}, dtype, 2);
    EXPECT_TRUE(
        IsClose(Add(ctx(), column, row), PlainAdd(To(Context(), column), To(Context(), row))));
  }
}

TEST_P(Dense, GeluIsTheExactOne) {
  for (const DataType dtype : kFloatTypes) {
    Doubles ramp = Iota(20'001);
    for (double& value : ramp) value = value / 1000 - 10;
    const DenseTensor x = TensorOf(ctx(), ramp, {3, 6667}, dtype);
    Expected expected{x.shape(), ValuesOf(x)};
    for (double& value : expected.values) {
      const double gelu = value * std::erfc(-value / std::sqrt(2)) / 2;
      // The distribution function's error is absolute.
      expected.scales.push_back(std::abs(gelu) + std::abs(value) / 20);
      value = gelu;
    }
    EXPECT_TRUE(IsClose(Gelu(ctx(), x), expected));
    EXPECT_TRUE(IsClose(Gelu(ctx(), Scattered(ctx(), x)), expected));
    EXPECT_TRUE(Holds(Gelu(ctx(), TensorOf(ctx(), {-kInf, -4096, 0, 4096, kInf, kNan}, dtype)),
                      {0, 0, 0, 4096, kInf, kNan}));
  }
}

TEST_P(Dense, SumsEverySetOfAxesInEveryLayout) {
  for (const Shape& shape : {Shape{3, 4, 5, 6}, {2, 1, 17, 1}, {3, 0, 2, 2}}) {
    const DenseTensor x = RandomTensor(ctx(), shape, DataType::kInt64, 1);
    for (const DenseTensor& view :
         {x, x.Permute({2, 0, 3, 1}), Scattered(ctx(), x), x.Slice(0, 1, 2).BroadcastTo(shape)}) {
      for (int set = 0; set < 16; ++set) {
        Dims axes;
        Dims kept;
        for (int axis = 0; axis < 4; ++axis) {
          (set >> axis & 1) != 0 ? axes.push_back(axis - 4) : kept.push_back(view.extent(axis));
        }
        SCOPED_TRACE(StrCat(view.shape(), " with strides ", view.strides(), " over ", axes));
        const Expected expected = PlainSum(view, axes);
        ASSERT_TRUE(IsClose(Sum(ctx(), view, axes, /*keep_dims=*/true), expected));
        ASSERT_TRUE(IsClose(Sum(ctx(), view, axes), {kept, expected.values}));
      }
      EXPECT_TRUE(IsClose(Sum(ctx(), view), {Shape(), PlainSum(view, {0, 1, 2, 3}).values}));
    }
  }
}

TEST_P(Dense, SumsEveryDtypeAndWidth) {
  for (const DataType dtype : kFloatTypes) {
    for (const int64_t width : kWidths) {
      const DenseTensor x = RandomTensor(ctx(), {width < 200 ? 777 : 259, width}, dtype, width);
      for (const Dims& axes : {Dims{0}, {1}, {0, 1}}) {
        ASSERT_TRUE(IsClose(Sum(ctx(), x, axes, /*keep_dims=*/true), PlainSum(x, axes)))
            << x.shape() << " over " << axes;
      }
    }
    EXPECT_TRUE(Holds(Sum(ctx(), TensorOf(ctx(), {kInf, 1, kInf, -kInf}, {2, 2}, dtype), {1}),
                      {kInf, kNan}));
    EXPECT_TRUE(Holds(Sum(ctx(), TensorOf(ctx(), {3}, Shape(), dtype)), {3}));
  }
}

// One running float32 total of 51.2 million such values stops growing, at a mean of 0.33.
TEST_P(Dense, LongSumsKeepFiveDigits) {
  constexpr int64_t kPeriod = 100;
  // The cuts are alike for every instruction set, and `sim` is slow.
  const bool full_size = GetParam() == NameOf(SupportedIsa()) || GetParam() == "cuda";
  const int64_t repeats = full_size ? 512'000 : 25'600;
  Doubles near = ValuesOf(RandomTensor(Context(), {kPeriod, 3}, kFloat, 1));
  for (double& value : near) value = 0.48 + value / 1000;
  const DenseTensor period = TensorOf(ctx(), near, {kPeriod, 3});
  const DenseTensor x = Clone(ctx(), period.BroadcastTo({repeats, kPeriod, 3})).Reshape({-1, 3});
  for (const Dims& axes : {Dims{0}, {0, 1}}) {
    Expected expected = PlainSum(period, axes);
    for (double& total : expected.values) total *= static_cast<double>(repeats);
    expected.scales = {};
    EXPECT_TRUE(IsClose(Sum(ctx(), x, axes, /*keep_dims=*/true), expected));
  }
}

TEST_P(Dense, NormalizesEveryDtypeWidthAndLayout) {
  for (const DataType dtype : kFloatTypes) {
    std::vector<Shape> shapes = {{7}, {0, 3}, {2, 16'385}};
    for (const int64_t width : kWidths) shapes.push_back({2, 9, width});
    for (const Shape& shape : shapes) {
      const DenseTensor x = RandomTensor(ctx(), shape, dtype, 1);
      ASSERT_TRUE(IsClose(L2Normalize(ctx(), x), PlainNormalize(x)));
      ASSERT_TRUE(IsClose(L2Normalize(ctx(), Scattered(ctx(), x)), PlainNormalize(x)));
    }
  }
}

TEST_P(Dense, NormalizesExtremeRows) {
  const DenseTensor x = TensorOf(ctx(), {0, 0, 3e30, 4e30, kNan, 1, kInf, 1, 3e-30, 4e-30}, {5, 2});
  EXPECT_TRUE(IsClose(L2Normalize(ctx(), x),
                      {{5, 2}, {0, 0, 0.6, 0.8, kNan, kNan, kNan, 0, 3e-18, 4e-18}}));
  EXPECT_TRUE(IsClose(L2Normalize(ctx(), x.Select(0, 4), 0), {{2}, {0.6, 0.8}}));
}

TEST_P(Dense, MultipliesEveryDtypeShapeAndLayout) {
  const auto layouts = [&](int64_t rows, int64_t columns, DataType dtype) {
    const DenseTensor plain = RandomTensor(ctx(), {rows, columns}, dtype, rows);
    return std::array{
        plain, Scattered(ctx(), plain),
        RandomTensor(ctx(), {columns, rows + 1}, dtype, 1).Slice(1, 0, rows).Transpose(),
        RandomTensor(ctx(), {rows, columns + 3}, dtype, 2).Slice(1, 3, columns + 3),
        RandomTensor(ctx(), {columns}, dtype, 3).BroadcastTo({rows, columns})};
  };
  for (const DataType dtype : kFloatTypes) {
    for (const auto [m, k, n] : {std::array{1, 1, 1},
                                 {1, 17, 5},
                                 {5, 17, 1},
                                 {3, 1, 2},
                                 {17, 65, 15},
                                 {0, 3, 2},
                                 {3, 0, 2},
                                 {3, 2, 0}}) {
      const auto rights = layouts(k, n, dtype);
      for (const DenseTensor& a : layouts(m, k, dtype)) {
        for (const DenseTensor& b : rights) {
          ASSERT_TRUE(IsClose(MatMul(ctx(), a, b), PlainProduct(a, b)))
              << a.shape() << a.strides() << " times " << b.shape() << b.strides();
        }
      }
    }
  }
}

TEST_P(Dense, MultipliesAcrossTiles) {
  for (const DataType dtype : {kFloat, DataType::kFloat64}) {
    const DenseTensor a = RandomTensor(ctx(), {211, 211}, dtype, 1);
    const DenseTensor b = RandomTensor(ctx(), {211, 211}, dtype, 2);
    EXPECT_TRUE(IsClose(MatMul(ctx(), a, b.Transpose()), PlainProduct(a, b.Transpose())));
    EXPECT_TRUE(IsClose(MatMul(ctx(), a.Transpose(), b), PlainProduct(a.Transpose(), b)));
    const DenseTensor flat = RandomTensor(ctx(), {2, 4100}, dtype, 3);
    const DenseTensor deep = RandomTensor(ctx(), {4100, 113}, dtype, 4);
    EXPECT_TRUE(IsClose(MatMul(ctx(), flat, deep), PlainProduct(flat, deep)));
  }
}

// Equal terms round the same way at every step, which is the worst case for a running total.
TEST_P(Dense, DeepProductsKeepTheirDigits) {
  constexpr int64_t kDepth = 200'003;
  for (const DataType dtype : {kFloat, DataType::kFloat64}) {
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

TEST_P(Dense, ProductsKeepNanAndInfinities) {
  for (const DataType dtype : kFloatTypes) {
    EXPECT_TRUE(Holds(MatMul(ctx(), TensorOf(ctx(), {kInf, 1, 0, 1}, {2, 2}, dtype),
                             TensorOf(ctx(), {0, 1, kInf, 1, 1, 1}, {2, 3}, dtype)),
                      {kNan, kInf, kInf, 1, 1, kNan}));
  }
}

TEST_P(Dense, ErrorsNameTheOperatorAndTheValues) {
  const DenseTensor x = Zeros(ctx(), {2, 3});
  const DenseTensor wide = Zeros(ctx(), {3, 3}, DataType::kFloat64);
  LODEN_EXPECT_ERROR(Add(ctx(), x, x.Transpose()), kInvalidArgument,
                     "add: shapes [2, 3] and [3, 2]");
  LODEN_EXPECT_ERROR(Add(ctx(), x, wide), kInvalidArgument,
                     "add: expected float32 elements, not f");
  LODEN_EXPECT_ERROR(Gelu(ctx(), Zeros(ctx(), {1}, DataType::kInt32)), kNotFound,
                     "gelu: no kernel for int32");
  LODEN_EXPECT_ERROR(Sum(ctx(), x, {2}), kOutOfRange, "sum: axis 2");
  LODEN_EXPECT_ERROR(Sum(ctx(), x, {1, -1}), kInvalidArgument, "sum: axes [1, -1]");
  LODEN_EXPECT_ERROR(L2Normalize(ctx(), x, -1), kInvalidArgument, "l2_normalize: epsilon");
  LODEN_EXPECT_ERROR(L2Normalize(ctx(), Zeros(ctx(), {})), kOutOfRange, "l2_normalize: axis -1");
  LODEN_EXPECT_ERROR(MatMul(ctx(), x, x), kInvalidArgument,
                     "matmul: cannot multiply shapes [2, 3] and [2, 3]");
  LODEN_EXPECT_ERROR(MatMul(ctx(), x, wide), kInvalidArgument, "not float64");
}

TEST_P(Dense, ATensorAtAnotherPlaceIsRefusedEvenIfItIsEmpty) {
  for (const int64_t size : {0, 2}) {
    const DenseTensor here = Zeros(ctx(), {size, size});
    const DenseTensor away = Zeros(Context("sim:1"), {size, size});
    LODEN_EXPECT_ERROR(Add(ctx(), here, away), kInvalidArgument, "not on sim:1");
    LODEN_EXPECT_ERROR(Sum(ctx(), away), kInvalidArgument, "not on sim:1");
    LODEN_EXPECT_ERROR(L2Normalize(ctx(), away), kInvalidArgument, "not on sim:1");
    LODEN_EXPECT_ERROR(MatMul(ctx(), here, away), kInvalidArgument, "not on sim:1");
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
TEST(MatrixProducts, RunOnTheContextsPoolAndStartNoThreads) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(MultiplyOnALentPool(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace loden::test

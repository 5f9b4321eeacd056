#include "loden/kernels/dense/matmul.h"

#include <cmath>
#include <random>

#include "loden/kernels/dense/onednn_matmul.h"
#include "loden/memory/allocators/limit_allocator.h"
#include "loden/memory/default_allocator.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/targets.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

constexpr DataType kFloat = DataType::kFloat32;

// For operands of at least two axes.
Expected PlainProduct(const DenseTensor& a, const DenseTensor& b) {
  const auto batch_of = [](const DenseTensor& x) {
    return x.shape().dims().Without(x.rank() - 1).Without(x.rank() - 2);
  };
  const Shape batch = BroadcastShapes(batch_of(a), batch_of(b));
  const auto batched = [&](int64_t rows, int64_t columns) {
    return batch.dims().With(batch.rank(), rows).With(batch.rank() + 1, columns);
  };
  const int64_t m = a.extent(-2);
  const int64_t depth = a.extent(-1);
  const int64_t n = b.extent(-1);
  const Doubles left = ValuesOf(a.BroadcastTo(batched(m, depth)));
  const Doubles right = ValuesOf(b.Transpose().BroadcastTo(batched(n, depth)));
  Expected product{batched(m, n)};
  for (int64_t row = 0; row < batch.numel() * m; ++row) {
    for (int64_t column = row / m * n; column < (row / m + 1) * n; ++column) {
      double total = 0;
      double scale = 0;
      for (int64_t k = 0; k < depth; ++k) {
        const double term = left[row * depth + k] * right[column * depth + k];
        total += term;
        scale += std::abs(term);
      }
      product.values.push_back(total);
      product.scales.push_back(scale);
    }
  }
  return product;
}

double Activate(Activation activation, double x) {
  const double sigmoid = 1 / (1 + std::exp(-x));
  const double gelu = x * std::erfc(-x / std::sqrt(2)) / 2;
  return std::array{
      x, std::max(x, 0.0), gelu, x * sigmoid, sigmoid, std::tanh(x)}[static_cast<int>(activation)];
}

// The same values with the last two axes swapped in memory.
DenseTensor ColumnMajor(const Context& ctx, const DenseTensor& x) {
  return Clone(ctx, x.Transpose()).Transpose();
}

// In one of five layouts, among values that would spoil any result that they got into.
DenseTensor LaidOut(const Context& ctx, const DenseTensor& x, uint64_t layout) {
  if (layout % 5 == 0) return x;
  if (layout % 5 == 1) return Scattered(ctx, x);
  if (layout % 5 == 2) return ColumnMajor(ctx, x);
  if (layout % 5 == 3) return LaidOut(ctx, x.Transpose(), 4).Transpose();
  Shape wider = x.shape();
  wider.SetExtent(x.rank() - 1, x.extent(-1) + 3);
  const DenseTensor inner =
      Clone(ctx, TensorOf(ctx, {kNan}, x.dtype()).BroadcastTo(wider)).Slice(-1, 1, -2);
  Copy(ctx, inner, x);
  return inner;
}

LODEN_SUITE_ON_EVERY_TARGET(Products);

TEST_P(Products, MatchAPlainLoopOnRandomShapesAndLayouts) {
  constexpr std::array<int64_t, 14> kExtents = {0, 1, 1, 2, 3, 4, 7, 8, 9, 16, 17, 47, 64, 83};
  std::mt19937_64 random(1);
  const auto extent = [&] { return kExtents[random() % kExtents.size()]; };
  for (int trial = 0; trial < 1200; ++trial) {
    const DataType dtype = kFloatTypes[trial % 4];
    const auto [m, n, k] = std::array{extent(), extent(), extent() * (trial % 7 == 0 ? 7 : 1)};
    const DenseTensor a = LaidOut(ctx(), RandomTensor(ctx(), {m, k}, dtype, trial), random());
    const DenseTensor b = LaidOut(ctx(), RandomTensor(ctx(), {k, n}, dtype, ~trial), random());
    ASSERT_TRUE(IsClose(MatMul(ctx(), a, b), PlainProduct(a, b)))
        << a.shape() << a.strides() << " times " << b.shape() << b.strides();
  }
}

TEST_P(Products, CrossTilesAndBlocks) {
  for (const DataType dtype : kFloatTypes) {
    for (const auto [m, n, k] :
         {std::array{531, 67, 41}, {25, 577, 261}, {3, 4200, 37}, {2100, 1, 70}, {13, 19, 8200}}) {
      const DenseTensor a = RandomTensor(ctx(), {m, k}, dtype, 1);
      const DenseTensor b = RandomTensor(ctx(), {k, n}, dtype, 2);
      const Expected expected = PlainProduct(a, b);
      for (const DenseTensor& left : {a, ColumnMajor(ctx(), a)}) {
        for (const DenseTensor& right : {b, ColumnMajor(ctx(), b)})
          ASSERT_TRUE(IsClose(MatMul(ctx(), left, right), expected)) << m << ' ' << n << ' ' << k;
      }
    }
  }
}

TEST_P(Products, BroadcastTheirBatches) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 400; ++trial) {
    const auto draw = [&](int limit) { return 1 + static_cast<int64_t>(random() % limit); };
    const std::array batch = {draw(3), draw(4) - 1, draw(trial % 50 < 4 ? 300 : 3)};
    const auto operand = [&](int64_t rows, int64_t columns) {
      Dims extents;
      for (size_t axis = random() % 4; axis < 3; ++axis)
        extents.push_back(random() % 3 == 0 ? 1 : batch[axis]);
      extents.push_back(rows);
      extents.push_back(columns);
      return LaidOut(ctx(), RandomTensor(ctx(), extents, kFloatTypes[trial % 4], trial), random());
    };
    const int64_t k = draw(5);
    const DenseTensor a = operand(draw(4), k);
    const DenseTensor b = operand(k, draw(4));
    ASSERT_TRUE(IsClose(MatMul(ctx(), a, b), PlainProduct(a, b)))
        << a.shape() << a.strides() << " times " << b.shape() << b.strides();
  }
}

TEST_P(Products, TakeRepeatedAndReversedRows) {
  for (const DataType dtype : kFloatTypes) {
    const DenseTensor x = RandomTensor(ctx(), {80, 80}, dtype, 1);
    const DenseTensor reversed(x.storage(), dtype, x.shape(), {-80, 1}, 79 * 80);
    for (const DenseTensor& a : {reversed, x.Select(0, 1).BroadcastTo(x.shape())}) {
      EXPECT_TRUE(IsClose(MatMul(ctx(), a, x), PlainProduct(a, x)));
      EXPECT_TRUE(IsClose(MatMul(ctx(), x, a, false, true), PlainProduct(x, a.Transpose())));
    }
  }
}

TEST_P(Products, DropTheAxisOfAVector) {
  const DenseTensor v = TensorOf(ctx(), {1, 2});
  const DenseTensor x = TensorOf(ctx(), Iota(8), {2, 2, 2});
  EXPECT_TRUE(IsClose(MatMul(ctx(), v, v, true, true), {{}, {5}}));
  EXPECT_TRUE(IsClose(MatMul(ctx(), x, v), {{2, 2}, {2, 8, 14, 20}}));
  EXPECT_TRUE(IsClose(MatMul(ctx(), v, x), {{2, 2}, {4, 7, 16, 19}}));
  EXPECT_TRUE(IsClose(MatMul(ctx(), x, v, true), {{2, 2}, {4, 7, 16, 19}}));
}

TEST_P(Products, WriteToAnyOutputEvenAnOperand) {
  const DenseTensor x = RandomTensor(ctx(), {70, 70}, kFloat, 1);
  const Doubles square = ValuesOf(MatMul(ctx(), x, x));
  const DenseTensor scattered = Scattered(ctx(), x);
  MatMul(ctx(), x, x, false, false, scattered);
  EXPECT_TRUE(Holds(scattered, square));
  MatMul(ctx(), x, x, false, false, x);
  EXPECT_TRUE(Holds(x, square));
}

TEST_P(Products, GiveTheSameBitsWithAnyNumberOfThreads) {
  for (const DataType dtype : {DataType::kBFloat16, kFloat}) {
    for (const auto [m, k] : {std::array{150, 130}, {10, 20'000}}) {
      const DenseTensor x = RandomTensor(ctx(), {m, k}, dtype, 1);
      const auto run_with = [&](int threads) {
        return MatMul(Context(ctx().place(), {.thread_pool = MakeThreadPool(threads)}), x, x, false,
                      true);
      };
      EXPECT_TRUE(Holds(run_with(3), ValuesOf(run_with(1))));
    }
  }
}

TEST_P(Products, LinearAddsItsBiasAndActivates) {
  for (const DataType dtype : kFloatTypes) {
    for (const auto [m, n, k] : {std::array{1, 1, 1}, {2, 3, 0}, {150, 19, 5}, {10, 530, 40}}) {
      const DenseTensor x = RandomTensor(ctx(), {2, m, k}, dtype, 1);
      const DenseTensor weight = RandomTensor(ctx(), {k, n}, dtype, 2);
      const DenseTensor bias = Scattered(ctx(), RandomTensor(ctx(), {n}, dtype, 3));
      const Doubles offsets = ValuesOf(bias);
      const Expected product = PlainProduct(x, weight);
      EXPECT_TRUE(IsClose(Linear(ctx(), x, weight), product));
      for (int code = 0; code < 6; ++code) {
        const auto activation = static_cast<Activation>(code);
        Expected expected = product;
        for (size_t i = 0; i < expected.values.size(); ++i) {
          expected.values[i] = Activate(activation, product.values[i] + offsets[i % n]);
          expected.scales[i] += 2;
        }
        ASSERT_TRUE(IsClose(Linear(ctx(), x, weight, bias, activation), expected)) << code;
      }
    }
  }
}

TEST_P(Products, LinearKeepsALoD) {
  const LoDTensor x(TensorOf(ctx(), {1, -2, 3}, {3, 1}), LoD::FromLengths({{2, 0, 1}}));
  const LoDTensor y = Linear(ctx(), x, TensorOf(ctx(), {2, -1}, {1, 2}), {}, Activation::kRelu);
  EXPECT_EQ(y.lod(), x.lod());
  EXPECT_TRUE(Holds(y.values(), {2, 0, 0, 2, 6, 0}));
}

TEST_P(Products, ErrorsNameTheShapes) {
  const auto zeros = [&](const Shape& shape) { return Zeros(ctx(), shape); };
  const DenseTensor x = zeros({2, 3});
  LODEN_EXPECT_ERROR(MatMul(ctx(), x, x, true, true), kInvalidArgument,
                     "[2, 3] (transposed): 2 columns meet 3 rows");
  LODEN_EXPECT_ERROR(MatMul(ctx(), x, zeros({})), kInvalidArgument, "one has no axes");
  LODEN_EXPECT_ERROR(MatMul(ctx(), zeros({2, 1, 1}), zeros({3, 1, 1})), kInvalidArgument,
                     "batches of 2 and 3");
  LODEN_EXPECT_ERROR(MatMul(ctx(), x, x, true, false, x), kInvalidArgument, "is float32[3, 3]");
  LODEN_EXPECT_ERROR(MatMul(ctx(), zeros({1LL << 40, 0}), zeros({0, 1LL << 40})), kOutOfRange,
                     "matmul: ");
  LODEN_EXPECT_ERROR(Linear(ctx(), x, zeros({3})), kInvalidArgument, "linear: the weight must");
  LODEN_EXPECT_ERROR(Linear(ctx(), x, zeros({3, 4}), zeros({3})), kInvalidArgument,
                     "a bias of shape [3] does not fit a weight of shape [3, 4]");
  LODEN_EXPECT_ERROR(Linear(ctx(), x, zeros({3, 4}), Zeros(ctx(), {4}, DataType::kFloat64)),
                     kInvalidArgument, "not float64");
}

// MatMul uses it only beside a matrix unit, but it runs without one too.
TEST(ProductsOnTheCpu, OneDnnAgreesInMoreFormsThanItsCacheHolds) {
  if (SupportedIsa() < Isa::kAvx512) GTEST_SKIP() << "oneDNN needs AVX-512 for bfloat16";
  const Context ctx;
  const DenseTensor x = RandomTensor(ctx, {300, 10}, DataType::kBFloat16, 1);
  const auto* data = x.Read<BFloat16>(ctx);
  const auto check = [&]<typename C>(int64_t m, TypeTag<C>) {
    const DenseTensor c = Empty(ctx, {m, 12}, kDataTypeOf<C>);
    internal::MultiplyByOneDnn<C>(ctx, {m, 12, 10}, {data, 10}, {data, 1, 10},
                                  {c.Write<C>(ctx), 12});
    return IsClose(c, PlainProduct(x.Slice(0, 0, m), x.Slice(0, 0, 12).Transpose()));
  };
  for (int64_t m = 1; m <= 300; ++m) {
    ASSERT_TRUE(check(m, TypeTag<float>()));
    ASSERT_TRUE(check(9, TypeTag<BFloat16>()));
  }
}

TEST(ProductsOnTheCpu, TakeTheirScratchFromTheContext) {
  const Context plain;
  for (const DataType dtype : kFloatTypes) {
    const DenseTensor x = Zeros(plain, {300, 300}, dtype);
    const DenseTensor out = Empty(plain, x.shape(), dtype);
    const Context starved(
        Place(), {.allocator = std::make_shared<LimitAllocator>(DefaultAllocator(Place()), 64)});
    EXPECT_THROW(MatMul(starved, x, x, false, true, out), OutOfMemory) << dtype;
  }
}

}  // namespace
}  // namespace loden::test

#include "loden/kernels/dense/generate.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "awkward_sizes.h"
#include "loden/kernels/dense/random.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/targets.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

constexpr DataType kFloat = DataType::kFloat32;

DenseTensor Draw(const Context& ctx, bool normal, const Shape& shape, int64_t offset,
                 DataType dtype, Out out = {}) {
  return (normal ? Normal : Uniform)(ctx, shape, -7, offset, 0.3, 1.7, dtype, out);
}

// The Kolmogorov-Smirnov statistic, which exceeds 2 for fewer than one true sample in a thousand.
double DistanceFrom(double (*cdf)(double), Doubles sample) {
  std::ranges::sort(sample);
  const auto count = static_cast<double>(sample.size());
  double distance = 0;
  for (size_t i = 0; i < sample.size(); ++i)
    distance = std::max(distance, std::abs(cdf(sample[i]) - static_cast<double>(i) / count));
  return distance * std::sqrt(count);
}

TEST(Threefry, GivesThePublishedAnswers) {
  EXPECT_EQ(random::Threefry(0, 0).whole(), 0x99ba4efe'6b200159);
  EXPECT_EQ(random::Threefry(-1, -1).whole(), 0xbb002be7'1cb996fc);
  EXPECT_EQ(random::Threefry(0x03707344'13198a2e, 0x85a308d3'243f6a88).whole(),
            0x483df7a0'c4923a9c);
}

TEST(RandomSeries, AreAsPreciseAsTheirTypes) {
  const auto check = []<typename A>(A tolerance) {
    for (int i = 0; i < 5000; ++i) {
      const auto x = static_cast<A>(std::pow(0.993, i));
      ASSERT_NEAR(random::MinusLog(x), -std::log(x), -std::log(x) * tolerance) << x;
      const A angle = x * std::numbers::pi_v<A> / 4;
      ASSERT_NEAR(angle * random::SineSeries(angle * angle), std::sin(angle), x * tolerance) << x;
    }
  };
  check(4e-7f);
  check(8e-16);
}

LODEN_SUITE_ON_EVERY_TARGET(Generate);

TEST_P(Generate, FillsEveryDataTypeAndLayout) {
  for (int code = 0; code < kDataTypeCount; ++code) {
    const auto dtype = static_cast<DataType>(code);
    const auto values_as_dtype = [&](const Doubles& values) {
      return ValuesOf(Cast(ctx(), TensorOf(ctx(), values), dtype));
    };
    for (const int64_t width : kWidths) {
      ASSERT_EQ(ValuesOf(Full(ctx(), {2, width}, 3, dtype)), values_as_dtype(Doubles(2 * width, 3)))
          << dtype;
    }
    const DenseTensor grid = Zeros(ctx(), {3, 2}, dtype);
    Fill(ctx(), grid.Select(1, 1), 3);
    EXPECT_EQ(ValuesOf(grid), values_as_dtype({0, 3, 0, 3, 0, 3})) << dtype;
  }
  EXPECT_TRUE(Holds(Full(ctx(), {}, kNan, DataType::kFloat16), {kNan}));
  EXPECT_TRUE(Holds(Full(ctx(), {}, -0x1p63, DataType::kInt64), {-0x1p63}));
}

TEST_P(Generate, CountsUpAndDown) {
  for (const DataType dtype : RealDataTypes()) {
    if (dtype == DataType::kBool) continue;
    EXPECT_TRUE(Holds(Arange(ctx(), 0, 101, 1, dtype), Iota(101)));
    EXPECT_TRUE(Holds(Arange(ctx(), 9, 0.5, -4, dtype), {9, 5, 1}));
    EXPECT_TRUE(Holds(Arange(ctx(), 3, 3, 1, dtype), {}));
    EXPECT_TRUE(Holds(Arange(ctx(), 3, 0, 1, dtype), {}));
  }
  EXPECT_TRUE(Holds(Arange(ctx(), -128, 128, 255, DataType::kInt8), {-128, 127}));
  EXPECT_TRUE(Holds(Arange(ctx(), 1, 1.3, 0.1), {1, 1.1f, 1.2f}));
  Doubles tenths = Iota(70'000);
  for (double& value : tenths) value *= 0.1;
  EXPECT_TRUE(Holds(Arange(ctx(), 0, 7000, 0.1, DataType::kFloat64), tenths));
}

TEST_P(Generate, WritesLargeOutputsToTheirEnds) {
  constexpr int64_t kCount = 2 * kStreamedBytes / 8 + 5;
  const DenseTensor all = Zeros(ctx(), {kCount + 2}, DataType::kFloat64);
  Arange(ctx(), 1, kCount + 1, 1, DataType::kFloat64, all.Slice(0, 1, -1));
  Doubles expected = Iota(kCount + 2);
  expected.back() = 0;
  EXPECT_TRUE(Holds(all, expected));
}

TEST_P(Generate, DrawsTheBitsThatTheBaselineDoes) {
  for (const bool normal : {false, true}) {
    for (const DataType dtype : kFloatTypes) {
      const int64_t offset = (int64_t{1} << 33) - 1001;  // The counter's halves carry.
      const DenseTensor here = Draw(ctx(), normal, {70'001}, offset, dtype);
      const Isa isa = ActiveIsa();
      LimitIsa(Isa::kBaseline);
      const Context alone(Place(), {.thread_pool = MakeThreadPool(1)});
      EXPECT_TRUE(Holds(here, ValuesOf(Draw(alone, normal, {70'001}, offset, dtype))));
      LimitIsa(isa);
    }
  }
}

TEST_P(Generate, DrawsTheSameHoweverItIsSplitOrLaidOut) {
  for (const bool normal : {false, true}) {
    for (const DataType dtype : kFloatTypes) {
      const DenseTensor whole = Draw(ctx(), normal, {3000}, 0, dtype);
      int64_t offset = 0;
      for (const int64_t count : kWidths) {
        ASSERT_TRUE(Holds(Draw(ctx(), normal, {count}, offset, dtype),
                          ValuesOf(whole.Slice(0, offset, offset + count))));
        offset += count;
      }
      const DenseTensor given = Scattered(ctx(), Zeros(ctx(), {100, 30}, dtype));
      Draw(ctx(), normal, given.shape(), 0, dtype, given);
      EXPECT_TRUE(Holds(given, ValuesOf(whole)));
    }
  }
}

TEST_P(Generate, DrawsFollowTheirDistributions) {
  const auto normal_cdf = [](double x) { return std::erfc((2 - x) / 3 / std::sqrt(2)) / 2; };
  const auto uniform_cdf = [](double x) { return (x + 1) / 4; };
  for (const DataType dtype : {kFloat, DataType::kFloat64}) {
    EXPECT_LT(DistanceFrom(uniform_cdf, ValuesOf(Uniform(ctx(), {40'000}, 1, 0, -1, 3, dtype))), 2);
    const Doubles sample = ValuesOf(Normal(ctx(), {40'000}, 2, 0, 2, 3, dtype));
    EXPECT_LT(DistanceFrom(normal_cdf, sample), 2);
    // A mix of neighbours has the same distribution only if they are independent.
    Doubles mixed;
    for (size_t i = 0; i < sample.size(); i += 2)
      mixed.push_back(2 + 0.6 * (sample[i] - 2) + 0.8 * (sample[i + 1] - 2));
    EXPECT_LT(DistanceFrom(normal_cdf, mixed), 2);
  }
  EXPECT_NE(ValuesOf(Uniform(ctx(), {4}, 1)), ValuesOf(Uniform(ctx(), {4}, 1 + (1LL << 32))));
}

TEST_P(Generate, RoundingNeverLeavesTheRange) {
  for (const DataType dtype : kFloatTypes) {
    for (const auto [low, high] : {std::array{0.0, 1.0}, {-0.7, -0.69}, {-1e-6, 0.0}}) {
      const auto [least, greatest] =
          std::ranges::minmax(ValuesOf(Uniform(ctx(), {20'000}, 3, 0, low, high, dtype)));
      EXPECT_GE(least, low) << dtype;
      EXPECT_LT(greatest, high) << dtype;
      EXPECT_LT(least, greatest) << dtype;
    }
  }
  EXPECT_TRUE(Holds(Uniform(ctx(), {99}, 3, 0, 1, 1 + 0x1p-23), Doubles(99, 1)));
}

TEST_P(Generate, ErrorsNameTheValues) {
  const DenseTensor bytes = Full(ctx(), {2}, 7, DataType::kUInt8);
  for (const double value : {256.0, -1.0, 0.5, kNan})
    LODEN_EXPECT_ERROR(Fill(ctx(), bytes, value), kInvalidArgument, "fill: uint8 cannot hold");
  EXPECT_TRUE(Holds(bytes, {7, 7}));
  LODEN_EXPECT_ERROR(Full(ctx(), {}, 0x1p63, DataType::kInt64), kInvalidArgument, "cannot hold");
  LODEN_EXPECT_ERROR(Fill(ctx(), bytes.BroadcastTo({2, 2}), 1), kInvalidArgument, "fill: ");
  LODEN_EXPECT_ERROR(Arange(ctx(), 0, 1, 0), kInvalidArgument, "from 0 to 1 in steps of 0");
  LODEN_EXPECT_ERROR(Arange(ctx(), 0, 1e30), kOutOfRange, "too many values");
  LODEN_EXPECT_ERROR(Arange(ctx(), 0, 4, 0.5, DataType::kInt32), kInvalidArgument, "0 and 0.5");
  LODEN_EXPECT_ERROR(Arange(ctx(), 0, 129, 1, DataType::kInt8), kInvalidArgument, "hold 128");
  LODEN_EXPECT_ERROR(Uniform(ctx(), {1}, 0, -1), kInvalidArgument, "offset is negative: -1");
  LODEN_EXPECT_ERROR(Uniform(ctx(), {1}, 0, 0, 2, 2), kInvalidArgument, "[2, 2) holds no float32");
  LODEN_EXPECT_ERROR(Uniform(ctx(), {1}, 0, 0, 0, 1e6, DataType::kFloat16), kInvalidArgument,
                     "not finite in float16");
  LODEN_EXPECT_ERROR(Normal(ctx(), {1}, 0, 0, 0, -1), kInvalidArgument, "deviation -1");
  LODEN_EXPECT_ERROR(Normal(ctx(), {2}, 0, 0, 0, 1, kFloat, bytes), kInvalidArgument, "uint8[2]");
}

}  // namespace
}  // namespace loden::test

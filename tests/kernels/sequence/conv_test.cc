#include <cmath>

#include "loden/loden.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

struct Problem {
  std::vector<int64_t> lengths;
  int64_t width;
  int64_t n;
  int64_t start;
  int64_t length;
};

Expected Nothing(const Shape& shape) {
  return {shape, Doubles(shape.numel()), Doubles(shape.numel())};
}

void Accumulate(Expected& sums, int64_t index, double term) {
  sums.values[index] += term;
  sums.scales[index] += std::abs(term);
}

void Check(const Context& ctx, const Problem& problem, DataType dtype) {
  const auto& [lengths, width, n, start, length] = problem;
  SCOPED_TRACE(StrCat(dtype, ", width ", width, ", n ", n, ", start ", start));
  const LoD lod = LoD::FromLengths({{std::ssize(lengths)}, lengths});
  const int64_t rows = lod.row_count();
  const LoDTensor x(Scattered(ctx, RandomTensor(ctx, {rows, 1, width}, dtype, 1)), lod);
  const DenseTensor filter = RandomTensor(ctx, {n, length * width}, dtype, 2).Transpose();
  const DenseTensor dy = RandomTensor(ctx, {rows, n}, dtype, 3);

  const Doubles xs = ValuesOf(x.values());
  const Doubles weights = ValuesOf(filter);
  const Doubles dys = ValuesOf(dy);
  Expected y = Nothing(dy.shape());
  Expected dx = Nothing(x.values().shape());
  Expected dfilter = Nothing(filter.shape());
  for (int64_t row = 0, i = 0; row < rows; ++row) {
    while (lod.offsets()[i + 1] <= row) ++i;
    for (int64_t k = 0; k < length * width; ++k) {
      const int64_t source = row + start + k / width;
      if (source < lod.offsets()[i] || source >= lod.offsets()[i + 1]) continue;
      const int64_t element = source * width + k % width;
      for (int64_t j = 0; j < n; ++j) {
        Accumulate(y, row * n + j, xs[element] * weights[k * n + j]);
        Accumulate(dx, element, dys[row * n + j] * weights[k * n + j]);
        Accumulate(dfilter, k * n + j, xs[element] * dys[row * n + j]);
      }
    }
  }

  const LoDTensor actual = SequenceConv(ctx, x, filter, start, length);
  EXPECT_TRUE(IsClose(actual.values(), y));
  EXPECT_EQ(actual.lod(), lod);
  const auto [actual_dx, actual_dfilter] = SequenceConvGrad(ctx, dy, x, filter, start, length);
  EXPECT_TRUE(IsClose(actual_dx.values(), dx));
  EXPECT_TRUE(IsClose(actual_dfilter, dfilter));
}

LODEN_TEST(Conv, MatchesPlainLoops) {
  const std::vector<int64_t> lengths = {0, 1, 40, 2, 0, 5};
  for (const DataType dtype : kFloatTypes) {
    for (const Problem& problem : std::vector<Problem>{{lengths, 1, 1, -1, 3},
                                                       {lengths, 3, 17, -4, 2},
                                                       {lengths, 16, 2, 2, 5},
                                                       {lengths, 5, 4, 0, 1},
                                                       {lengths, 0, 2, -1, 3},
                                                       {lengths, 2, 0, -1, 3},
                                                       {{}, 2, 3, -1, 3}}) {
      Check(ctx(), problem, dtype);
    }
  }
}

TEST(Conv, WorksThroughALargeBatchInBlocks) {
  Check(Context(), {{3, 9000, 0, 2, 2000}, 3, 3, -20, 41}, DataType::kFloat32);

  const LoDTensor x(Zeros(Context(), {100'000, 16}), LoD::FromLengths({{100'000}}));
  const DenseTensor filter = Zeros(Context(), {16 * 16, 16});
  const Usage usage = Measure(Context(), [&](const Context& ctx) {
    SequenceConvGrad(ctx, SequenceConv(ctx, x, filter, -8, 16).values(), x, filter, -8, 16);
  });
  EXPECT_THAT(usage, PeakBytes(testing::Le(3 * x.values().numel() * 4)));
}

LODEN_TEST(Conv, HasTheGradientsThatDifferencesGive) {
  const LoDTensor x(RandomTensor(ctx(), {6, 2}, DataType::kFloat64, 1),
                    LoD::FromLengths({{4, 0, 2}}));
  const auto backward = [](const Context& c, const LoDTensor& dy, const LoDTensor& input,
                           const DenseTensor& filter) {
    return SequenceConvGrad(c, dy.values(), input, filter, -1, 4);
  };
  EXPECT_TRUE(
      MatchesNumericGradient(ctx(), Subject("sequence_conv", {{"start", -1}, {"length", 4}}),
                             backward, {x, RandomTensor(ctx(), {8, 3}, DataType::kFloat64, 2)}));
}

}  // namespace
}  // namespace loden::test

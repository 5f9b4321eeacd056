#include "references.h"

namespace loden::test {
namespace {

using enum DataType;
using Tensor = const DenseTensor&;

Doubles Each(size_t count, FunctionRef<double(size_t)> element) {
  Doubles values(count);
  for (size_t j = 0; j < count; ++j) values[j] = element(j);
  return values;
}

double MeanOf(size_t count, FunctionRef<double(size_t)> element) {
  return Total(Each(count, element)) / static_cast<double>(count);
}

Doubles PlainSoftmax(const Doubles& x) {
  const double total = Total(Each(x.size(), [&](size_t j) { return std::exp(x[j]); }));
  return Each(x.size(), [&](size_t j) { return std::exp(x[j]) / total; });
}

Doubles PlainLogSoftmax(const Doubles& x) {
  const Doubles y = PlainSoftmax(x);
  return Each(x.size(), [&](size_t j) { return std::log(y[j]); });
}

Doubles PlainSoftmaxGrad(const Doubles& dy, const Doubles& y) {
  const double dot = Total(Each(y.size(), [&](size_t j) { return dy[j] * y[j]; }));
  return Each(y.size(), [&](size_t j) { return y[j] * (dy[j] - dot); });
}

Doubles PlainLogSoftmaxGrad(const Doubles& dy, const Doubles& y) {
  const double total = Total(dy);
  return Each(y.size(), [&](size_t j) { return dy[j] - std::exp(y[j]) * total; });
}

// For results whose terms are near 1 in size, however small the inputs.
Cases NearOne(DataType dtype, Cases cases = {}) {
  const double tolerance = DefaultTolerance(dtype).relative;
  cases.dtypes = {dtype};
  cases.tolerance = {tolerance, tolerance};
  return cases;
}

LODEN_TEST(Softmax, MatchesItsReference) {
  EXPECT_TRUE(MatchesReference(ctx(), "softmax", PlainSoftmax, {.inputs = {Between(-9, 9)}}));
  EXPECT_TRUE(
      MatchesReference(ctx(), "softmax_grad", PlainSoftmaxGrad, {.inputs = {{}, Between(0, 1)}}));
  EXPECT_TRUE(MatchesReference(ctx(), "log_softmax_grad", PlainLogSoftmaxGrad,
                               {.inputs = {{}, Between(-5, 0)}}));
  for (const DataType dtype : kFloatTypes)
    EXPECT_TRUE(MatchesReference(ctx(), "log_softmax", PlainLogSoftmax, NearOne(dtype)));
}

LODEN_TEST(Softmax, TakesAnyAxis) {
  const Cases cases = NearOne(kFloat32, {.shapes = DeepShapes()});
  for (const int64_t axis : {0, 1}) {
    EXPECT_TRUE(MatchesReference(
        ctx(), [&](const Context& ctx, Tensor x) { return Softmax(ctx, x, axis); },
        [&](const Array& x) { return Along(axis, PlainSoftmax, {x})[0]; },
        {.shapes = DeepShapes()}));
    EXPECT_TRUE(MatchesReference(
        ctx(), [&](const Context& ctx, Tensor x) { return LogSoftmax(ctx, x, axis); },
        [&](const Array& x) { return Along(axis, PlainLogSoftmax, {x})[0]; }, cases));
    EXPECT_TRUE(MatchesReference(
        ctx(),
        [&](const Context& ctx, Tensor dy, Tensor y) { return SoftmaxGrad(ctx, dy, y, axis); },
        [&](const Array& dy, const Array& y) { return Along(axis, PlainSoftmaxGrad, {dy, y})[0]; },
        cases));
  }
}

LODEN_TEST(Softmax, TakesOneVeryLongRow) {
  EXPECT_TRUE(MatchesReference(ctx(), "softmax", PlainSoftmax,
                               {.dtypes = {kBFloat16, kFloat32}, .shapes = {{300'007}}}));
}

LODEN_TEST(Softmax, NeverOverflowsAndKeepsNan) {
  for (const DataType dtype : kFloatTypes) {
    const auto of = [&](const Doubles& values) { return TensorOf(ctx(), values, dtype); };
    EXPECT_THAT(Softmax(ctx(), of({1, 2, 3, 4000})), TensorEq({0, 0, 0, 1}));
    EXPECT_THAT(Softmax(ctx(), of({-4096, -kInf, -4096})), TensorEq({0.5, 0, 0.5}));
    EXPECT_THAT(LogSoftmax(ctx(), of({0, -kInf, 4096})), TensorEq({-4096, -kInf, 0}));
    for (const Doubles& row : {Doubles{1, kNan}, {kInf, 1}, {-kInf, -kInf}}) {
      EXPECT_THAT(Softmax(ctx(), of(row)), TensorEq({kNan, kNan}));
      EXPECT_THAT(LogSoftmax(ctx(), of(row)), TensorEq({kNan, kNan}));
    }
  }
  EXPECT_THAT(Softmax(ctx(), TensorOf(ctx(), {3e38, -3e38, 3e38})), TensorEq({0.5, 0, 0.5}));
}

constexpr double kEpsilon = 0.01;

// The row with mean 0 and variance 1, and the factor that scaled it.
std::pair<Doubles, double> Standardized(const Doubles& x) {
  const double mean = MeanOf(x.size(), [&](size_t j) { return x[j]; });
  const double variance = MeanOf(x.size(), [&](size_t j) { return std::pow(x[j] - mean, 2); });
  const double scale = 1 / std::sqrt(variance + kEpsilon);
  return {Each(x.size(), [&](size_t j) { return (x[j] - mean) * scale; }), scale};
}

LODEN_TEST(LayerNorm, MatchesItsReference) {
  const auto affine = [](const Doubles& x, const Doubles& weight, const Doubles& bias) {
    const Doubles z = Standardized(x).first;
    return Each(x.size(), [&](size_t j) { return z[j] * weight[j] + bias[j]; });
  };
  const Subject norm("layer_norm", {{"epsilon", kEpsilon}});
  EXPECT_TRUE(MatchesReference(ctx(), norm, affine, {.inputs = {{}, PerColumn(), PerColumn()}}));
  EXPECT_TRUE(MatchesReference(ctx(), norm, [](const Doubles& x) { return Standardized(x).first; },
                               {.shapes = FewShapes()}));
}

LODEN_TEST(LayerNorm, GradientMatchesItsReference) {
  const Formula by_row = [](const Doubles& dy, const Doubles& x, const Doubles& weight) {
    const size_t n = x.size();
    const Doubles z = Standardized(x).first;
    const double scale = Standardized(x).second;
    const double shift = MeanOf(n, [&](size_t j) { return dy[j] * weight[j]; });
    const double stretch = MeanOf(n, [&](size_t j) { return dy[j] * weight[j] * z[j]; });
    return std::tuple(
        Each(n, [&](size_t j) { return (dy[j] * weight[j] - shift - z[j] * stretch) * scale; }),
        Each(n, [&](size_t j) { return dy[j] * z[j]; }));
  };
  const auto column_sums = [](const Array& x) {
    Array sums = Array::Zeros({x.shape.dims().back()});
    for (size_t i = 0; i < x.values.size(); ++i) sums.values[i % sums.values.size()] += x.values[i];
    return sums;
  };
  for (const DataType dtype : kFloatTypes) {
    EXPECT_TRUE(MatchesReference(
        ctx(),
        [](const Context& ctx, Tensor dy, Tensor x, Tensor weight) {
          return LayerNormGrad(ctx, dy, x, weight, kEpsilon);
        },
        [&](const Array& dy, const Array& x, const Array& weight) {
          const Arrays rows = by_row({dy, x, weight});
          return std::tuple(rows[0], column_sums(rows[1]), column_sums(dy));
        },
        NearOne(dtype, {.inputs = {{}, {}, PerColumn()}, .min_rank = 1})));
  }
}

LODEN_TEST(LayerNorm, KeepsItsDigitsWhenTheMeanIsLarge) {
  EXPECT_THAT(LayerNorm(ctx(), TensorOf(ctx(), {1e6 - 1, 1e6 + 1, 5, 5, kNan, 1}, {3, 2})),
              TensorClose({-1, 1, 0, 0, kNan, kNan}).Within(1e-4));
  EXPECT_THAT(LayerNorm(ctx(), TensorOf(ctx(), {60000, -60000}, kFloat16), {},
                        TensorOf(ctx(), {2, 2}, kFloat16)),
              TensorEq({3, 1}));
}

LODEN_TEST(L2Normalize, MatchesItsReference) {
  EXPECT_TRUE(MatchesReference(ctx(), "l2_normalize", [](const Doubles& x) {
    const double norm = std::sqrt(Total(Each(x.size(), [&](size_t j) { return x[j] * x[j]; })));
    return Each(x.size(), [&](size_t j) { return x[j] / std::max(norm, 1e-12); });
  }));
  const DenseTensor x = TensorOf(ctx(), {0, 0, 3e30, 4e30, kNan, 1, kInf, 1, 3e-30, 4e-30}, {5, 2});
  EXPECT_THAT(L2Normalize(ctx(), x),
              TensorClose({0, 0, 0.6, 0.8, kNan, kNan, kNan, 0, 3e-18, 4e-18}));
  EXPECT_THAT(L2Normalize(ctx(), x.Select(0, 4), 0), TensorClose({0.6, 0.8}));
}

constexpr int kIgnored = 1;

// Each row's one number as a row of its own, which is how a formula of rows takes it.
Array AsRows(const Array& x) { return {x.shape.dims().With(x.shape.rank(), 1), x.values}; }

LODEN_TEST(CrossEntropy, MatchesItsReference) {
  const Formula loss = [](const Doubles& logits, const Doubles& label) {
    return label[0] == kIgnored ? 0 : -PlainLogSoftmax(logits)[static_cast<size_t>(label[0])];
  };
  const Formula slope = [](const Doubles& dloss, const Doubles& logits, const Doubles& label) {
    Doubles y = PlainSoftmax(logits);
    y[static_cast<size_t>(label[0])] -= 1;
    return Each(y.size(), [&](size_t j) { return label[0] == kIgnored ? 0 : dloss[0] * y[j]; });
  };
  for (const DataType dtype : kFloatTypes) {
    const Input labels = Labels(dtype == kFloat32 ? kInt64 : kInt32);
    EXPECT_TRUE(MatchesReference(
        ctx(),
        [](const Context& ctx, Tensor x, Tensor y) { return CrossEntropy(ctx, x, y, kIgnored); },
        [&](const Array& x, const Array& y) { return loss({x, AsRows(y)})[0]; },
        NearOne(dtype, {.inputs = {{}, labels}, .min_rank = 1, .empty = false})));
    EXPECT_TRUE(MatchesReference(
        ctx(),
        [](const Context& ctx, Tensor d, Tensor x, Tensor y) {
          return CrossEntropyGrad(ctx, d, x, y, kIgnored);
        },
        [&](const Array& d, const Array& x, const Array& y) {
          return slope({AsRows(d), x, AsRows(y)})[0];
        },
        {.inputs = {PerRow(), {}, labels}, .dtypes = {dtype}, .min_rank = 1, .empty = false}));
  }
}

LODEN_TEST(CrossEntropy, TakesExtremeLogitsAndIgnoredRows) {
  const DenseTensor logits = TensorOf(ctx(), {0, 4096, -kInf, 7, kNan, kNan}, {3, 2});
  const DenseTensor labels = TensorOf(ctx(), {0, 1, -100}, kInt64);
  EXPECT_THAT(CrossEntropy(ctx(), logits, labels, -100), TensorEq({4096, 0, 0}));
  EXPECT_THAT(CrossEntropyGrad(ctx(), TensorOf(ctx(), {2}, Shape()), logits, labels, -100),
              TensorEq({-2, 2, 0, 0, 0, 0}));
  EXPECT_THAT(CrossEntropy(ctx(), logits.Slice(0, 0, 0), labels.Slice(0, 0, 0)), TensorEq({}));
  for (const int label : {2, -1}) {
    const DenseTensor bad = TensorOf(ctx(), {0, static_cast<double>(label), 0}, kInt32);
    LODEN_EXPECT_ERROR(ValuesOf(CrossEntropy(ctx(), logits, bad)), kOutOfRange,
                       StrCat(' ', label, ' '));
    LODEN_EXPECT_ERROR(ValuesOf(CrossEntropyGrad(ctx(), Zeros(ctx(), {}), logits, bad)),
                       kOutOfRange, "cross_entropy_grad: ");
  }
}

LODEN_TEST(RowWise, GradientsAreTheDerivatives) {
  const LoDTensor x = RandomLoDTensor(ctx(), LoD::FromLengths({{2, 0, 1}}), {2, 5}, kFloat64, 1);
  const DenseTensor weight = RandomTensor(ctx(), {5}, kFloat64, 2);
  const DenseTensor labels = TensorOf(ctx(), {0, 4, 1, 1, 3, 2}, {3, 2}, kInt64);
  using Ragged = const LoDTensor&;
  for (const int64_t axis : {1, 2}) {
    EXPECT_TRUE(MatchesNumericGradient(ctx(), Subject("softmax", {{"axis", axis}}),
                                       [&](const Context& ctx, Ragged dy, Ragged in) {
                                         return SoftmaxGrad(ctx, dy, Softmax(ctx, in, axis), axis);
                                       },
                                       {x}));
    EXPECT_TRUE(MatchesNumericGradient(ctx(), Subject("log_softmax", {{"axis", axis}}),
                                       [&](const Context& ctx, Ragged dy, Ragged in) {
                                         return LogSoftmaxGrad(ctx, dy, LogSoftmax(ctx, in, axis),
                                                               axis);
                                       },
                                       {x}));
  }
  EXPECT_TRUE(MatchesNumericGradient(ctx(), "layer_norm",
                                     [](const Context& ctx, Ragged dy, Ragged in, Tensor w,
                                        Tensor /*bias*/) { return LayerNormGrad(ctx, dy, in, w); },
                                     {x, weight, weight}));
  EXPECT_TRUE(MatchesNumericGradient(ctx(), "layer_norm",
                                     [](const Context& ctx, Ragged dy, Ragged in) {
                                       return std::get<0>(LayerNormGrad(ctx, dy, in));
                                     },
                                     {x}));
  EXPECT_TRUE(MatchesNumericGradient(ctx(), "cross_entropy", "cross_entropy_grad", {x, labels}));
}

LODEN_TEST(RowWise, ErrorsNameTheOperatorAndTheValues) {
  const DenseTensor x = Zeros(ctx(), {2, 3});
  const DenseTensor two = Zeros(ctx(), {2});
  const auto refuses = [](const char* pattern) {
    return testing::ThrowsMessage<Error>(testing::ContainsRegex(pattern));
  };
  LODEN_EXPECT_ERROR(Softmax(ctx(), x, 2), kOutOfRange, "softmax: axis 2");
  LODEN_EXPECT_ERROR(L2Normalize(ctx(), Zeros(ctx(), {})), kOutOfRange, "l2_normalize: axis -1");
  LODEN_EXPECT_ERROR(L2Normalize(ctx(), x, -1), kInvalidArgument, "l2_normalize: epsilon");
  LODEN_EXPECT_ERROR(LayerNorm(ctx(), x, {}, {}, kNan), kInvalidArgument, "layer_norm: epsilon");
  EXPECT_THAT([&] { SoftmaxGrad(ctx(), x, x.Transpose()); },
              refuses(R"(^softmax_grad: .*\[3, 2\])"));
  EXPECT_THAT([&] { LayerNorm(ctx(), x, two); }, refuses(R"(^layer_norm: .*\[2\])"));
  EXPECT_THAT([&] { LayerNorm(ctx(), x, {}, x); }, refuses(R"(^layer_norm: .*\[2, 3\])"));
  EXPECT_THAT([&] { LayerNorm(ctx(), x, Zeros(ctx(), {3}, kFloat64)); },
              refuses("^layer_norm: .*float64"));
  EXPECT_THAT([&] { CrossEntropy(ctx(), x, two); }, refuses("^cross_entropy: .*float32"));
  EXPECT_THAT([&] { CrossEntropy(ctx(), x, Zeros(ctx(), {3}, kInt64)); },
              refuses(R"(^cross_entropy: .*\[3\].*\[2, 3\])"));
  EXPECT_THAT([&] { CrossEntropyGrad(ctx(), x, x, Zeros(ctx(), {2}, kInt64)); },
              refuses(R"(^cross_entropy_grad: .*\[2, 3\])"));
  EXPECT_THAT([&] { Softmax(ctx(), LoDTensor(two, LoD::FromLengths({{1, 1}}))); },
              refuses("^softmax: .*across its sequences"));
}

}  // namespace
}  // namespace loden::test

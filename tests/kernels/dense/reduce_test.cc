#include <numeric>

#include "references.h"

namespace loden::test {
namespace {

using enum DataType;
using Tensor = const DenseTensor&;

double Average(const Doubles& x) { return Total(x) / static_cast<double>(x.size()); }
double Largest(const Doubles& x) { return std::accumulate(x.begin(), x.end(), -kInf, LargerOrNan); }
double Smallest(const Doubles& x) {
  return std::accumulate(x.begin(), x.end(), kInf, SmallerOrNan);
}

double PositionOf(const Doubles& x, double best) {
  const auto is_best = [&](double value) { return value == best || std::isnan(value); };
  return static_cast<double>(std::ranges::find_if(x, is_best) - x.begin());
}
double PositionOfLargest(const Doubles& x) { return PositionOf(x, Largest(x)); }
double PositionOfSmallest(const Doubles& x) { return PositionOf(x, Smallest(x)); }

Doubles RunningTotals(const Doubles& x) {
  Doubles totals(x.size());
  // NOLINTNEXTLINE(google-runtime-float): finer than what it judges.
  std::inclusive_scan(x.begin(), x.end(), totals.begin(), std::plus(), 0.0L);
  return totals;
}

// A formula of rows, applied to those axes together.
Array Over(const Dims& axes, bool keep_dims, const Formula& by_row, const Array& x) {
  Dims order;
  Dims kept;
  Dims shown;
  for (int axis = 0; axis < x.shape.rank(); ++axis) {
    const bool reduced =
        std::ranges::count(axes, axis) + std::ranges::count(axes, axis - x.shape.rank()) > 0;
    if (!reduced) order.push_back(axis);
    if (!reduced) kept.push_back(x.shape[axis]);
    if (!reduced || keep_dims) shown.push_back(reduced ? 1 : x.shape[axis]);
  }
  int64_t width = 1;
  for (const int64_t axis : axes) {
    order.push_back(axis);
    width *= x.shape[x.shape.Axis(axis)];
  }
  return {shown, by_row({{{Shape(kept).numel(), width}, Permuted(x, order).values}})[0].values};
}

struct Reduction {
  const char* name;
  DenseTensor (*function)(const Context&, Tensor, const Axes&, bool, Out);
  double (*formula)(const Doubles&);
  bool takes_nothing;
};
constexpr std::array kReductions = {
    Reduction{"Sum", Sum, Total, true}, Reduction{"Mean", Mean, Average, true},
    Reduction{"Max", Max, Largest, false}, Reduction{"Min", Min, Smallest, false}};

testing::AssertionResult Reduces(const Context& ctx, const Reduction& op, const Dims& axes,
                                 bool keep_dims, Cases cases) {
  cases.empty = op.takes_nothing;
  return MatchesReference(
             ctx,
             [&](const Context& on, Tensor x) { return op.function(on, x, axes, keep_dims, {}); },
             [&](const Array& x) { return Over(axes, keep_dims, op.formula, x); }, cases)
         << "\nfor " << op.name << " over " << axes;
}

LODEN_TEST(Reductions, TakeRowsColumnsAndEverything) {
  for (const Reduction& op : kReductions) {
    EXPECT_TRUE(Reduces(ctx(), op, {-1}, false, {.min_rank = 1}));
    EXPECT_TRUE(Reduces(ctx(), op, {0}, true, {.min_rank = 1}));
    EXPECT_TRUE(MatchesReference(
        ctx(), [&](const Context& ctx, Tensor x) { return op.function(ctx, x, {}, false, {}); },
        [&](const Array& x) { return Array{{}, {op.formula(x.values)}}; },
        {.empty = op.takes_nothing}))
        << op.name;
  }
}

LODEN_TEST(Reductions, TakeEverySetOfAxes) {
  const Cases cases = {.dtypes = {kFloat32}, .shapes = {{3, 4, 5, 6}, {2, 1, 17, 1}, {3, 0, 2, 2}}};
  for (const Reduction& op : kReductions) {
    for (int set = 0; set < 16; ++set) {
      Dims axes;
      for (int axis = 3; axis >= 0; --axis) {
        if ((set >> axis & 1) != 0) axes.push_back(set % 2 == 0 ? axis : axis - 4);
      }
      EXPECT_TRUE(Reduces(ctx(), op, axes, set % 3 == 0, cases));
    }
  }
}

LODEN_TEST(Reductions, WidenIntegerSumsAndKeepIntegerExtremes) {
  for (const DataType dtype : RealDataTypes()) {
    if (IsFloatingPoint(dtype)) continue;
    const DataType wide = NameOf(dtype).starts_with('u') ? kUInt64 : kInt64;
    const auto giving = [&](DataType result) {
      return Cases{.dtypes = {dtype}, .shapes = FewShapes(), .output_dtypes = {result}};
    };
    for (const int64_t axis : {0, -1}) {
      EXPECT_TRUE(Reduces(ctx(), kReductions[0], {axis}, false, giving(wide)));
      EXPECT_TRUE(Reduces(ctx(), kReductions[2], {axis}, false, giving(dtype)));
      EXPECT_TRUE(Reduces(ctx(), kReductions[3], {axis}, false, giving(dtype)));
    }
    EXPECT_TRUE(MatchesReference(ctx(), "cumsum", RunningTotals, giving(wide)));
    EXPECT_TRUE(MatchesReference(ctx(), "argmax", PositionOfLargest, giving(kInt64)));
    EXPECT_TRUE(MatchesReference(ctx(), "argmin", PositionOfSmallest, giving(kInt64)));
  }
}

LODEN_TEST(Reductions, WideIntegersKeepEveryBit) {
  const DenseTensor x = To(ctx(), FromVector<int64_t>({INT64_MAX - 1, INT64_MAX, INT64_MIN, 2}));
  EXPECT_THAT(Sum(ctx(), x), TensorEq(FromVector<int64_t>({INT64_MAX}, {})));
  EXPECT_THAT(Max(ctx(), x), TensorEq(x.Select(0, 1)));
  EXPECT_THAT(ArgMax(ctx(), x), TensorEq({1}));
  EXPECT_THAT(std::get<1>(TopK(ctx(), x, 4)), TensorEq({1, 0, 3, 2}));
  const DenseTensor bits = x.Reinterpret(kUInt64);
  EXPECT_THAT(Max(ctx(), bits), TensorEq(bits.Select(0, 2)));
  EXPECT_THAT(ArgMin(ctx(), bits), TensorEq({3}));
  EXPECT_THAT(std::get<1>(TopK(ctx(), bits, 4)), TensorEq({2, 1, 0, 3}));
}

LODEN_TEST(Reductions, NanAndInfinities) {
  for (const DataType dtype : kFloatTypes) {
    const auto of = [&](const Doubles& values) { return TensorOf(ctx(), values, dtype); };
    EXPECT_THAT(Min(ctx(), of({1, kNan, 3})), TensorEq({kNan}));
    EXPECT_THAT(Max(ctx(), of({kNan})), TensorEq({kNan}));
    EXPECT_THAT(Max(ctx(), of({-kInf})), TensorEq({-kInf}));
    EXPECT_THAT(Min(ctx(), of({kInf})), TensorEq({kInf}));
    EXPECT_THAT(ArgMax(ctx(), of({-kInf, -kInf})), TensorEq({0}));
    EXPECT_THAT(ArgMin(ctx(), of({0, -0.0})), TensorEq({0}));
    EXPECT_THAT(Sum(ctx(), of({kInf, 1, -kInf})), TensorEq({kNan}));
    EXPECT_THAT(CumSum(ctx(), of({1, kInf, 1, -kInf, 1})), TensorEq({1, kInf, kInf, kNan, kNan}));
  }
}

// One special value at each position in turn, so that every lane and tail meets it.
LODEN_TEST(Reductions, FindASpecialValueAnywhere) {
  const std::vector<std::pair<const char*, Formula>> operations = {{"sum", Total},
                                                                   {"mean", Average},
                                                                   {"max", Largest},
                                                                   {"min", Smallest},
                                                                   {"cumsum", RunningTotals},
                                                                   {"argmax", PositionOfLargest},
                                                                   {"argmin", PositionOfSmallest}};
  for (const DataType dtype : kFloatTypes) {
    for (const double special : {kNan, kInf, -kInf}) {
      Array x = RandomArray({83, 83}, dtype, -2, 2, 1);
      for (int i = 0; i < 83; ++i) x(i, i) = special;
      const Values inputs = {TensorOf(ctx(), x.values, x.shape, dtype)};
      for (const auto& operation : operations) {
        const char* name = operation.first;
        for (const int64_t axis : {0, 1}) {
          const bool takes_list = Operator::Get(name).schema().parameters[1].name == "axes";
          const Subject op =
              takes_list ? Subject(name, {{"axes", Dims{axis}}}) : Subject(name, {{"axis", axis}});
          const auto along = [&](const Array& all) {
            return Along(axis, operation.second, {all})[0];
          };
          EXPECT_TRUE(MatchesReferenceOn(ctx(), op, along, inputs)) << name << ' ' << axis;
        }
      }
    }
  }
}

LODEN_TEST(Reductions, HalfTypesAccumulateInFloat32) {
  for (const DataType dtype : {kFloat16, kBFloat16}) {
    const DenseTensor ones = Clone(ctx(), TensorOf(ctx(), {1}, dtype).BroadcastTo({8192, 2}));
    EXPECT_THAT(Sum(ctx(), ones, 0), TensorEq({8192, 8192}));
    EXPECT_THAT(CumSum(ctx(), ones, 0).Select(0, -1), TensorEq({8192, 8192}));
    EXPECT_THAT(Mean(ctx(), TensorOf(ctx(), Doubles(4, 32768), dtype)), TensorEq({32768}));
  }
}

// Equal terms round the same way at every step, which is the worst case for a running total.
LODEN_TEST(CumSum, LongOnesKeepTheirDigits) {
  const DenseTensor term = TensorOf(ctx(), {0.7});
  for (const Shape& shape : {Shape{1'000'003}, Shape{300'007, 3}}) {
    EXPECT_TRUE(MatchesReferenceOn(ctx(), Subject("cumsum", {{"axis", 0}}),
                                   [](const Array& x) { return Along(0, RunningTotals, {x})[0]; },
                                   {Clone(ctx(), term.BroadcastTo(shape))}));
  }
}

void ExpectAlongEachAxis(const Context& ctx, const char* name, const Formula& by_row, Cases cases) {
  EXPECT_TRUE(MatchesReference(ctx, name, by_row, cases));
  cases.shapes = DeepShapes();
  cases.dtypes = {kBFloat16, kFloat32};
  for (const int64_t axis : {0, 1}) {
    EXPECT_TRUE(MatchesReference(
        ctx, Subject(name, {{"axis", axis}}),
        [&](const Array& x) { return Along(axis, by_row, {x})[0]; }, cases))
        << "along axis " << axis;
  }
}

LODEN_TEST(CumSum, MatchesItsReference) { ExpectAlongEachAxis(ctx(), "cumsum", RunningTotals, {}); }

// bfloat16 has so few values that long rows are full of ties.
LODEN_TEST(ArgMax, FindsTheFirstBest) {
  const Cases cases = {.empty = false, .output_dtypes = {kInt64}};
  ExpectAlongEachAxis(ctx(), "argmax", PositionOfLargest, cases);
  ExpectAlongEachAxis(ctx(), "argmin", PositionOfSmallest, cases);
  const DenseTensor x = TensorOf(ctx(), {1, kNan, 9, kNan, 5, 5, 0, 0}, {2, 4});
  EXPECT_THAT(ArgMax(ctx(), x, 1, /*keep_dims=*/true), TensorEq({1, 0}).WithShape({2, 1}));
  EXPECT_THAT(ArgMin(ctx(), x, -2, /*keep_dims=*/true), TensorEq({0, 0, 1, 0}).WithShape({1, 4}));
}

// `k` is cut to the axis's extent.
testing::AssertionResult Ranks(const Context& ctx, int64_t k, int64_t axis, bool largest,
                               const Cases& cases) {
  const Formula best = [&](const Doubles& x) {
    std::vector<int> order(x.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order,
                             [&](int a, int b) { return largest ? x[a] > x[b] : x[a] < x[b]; });
    order.resize(std::min<size_t>(k, order.size()));
    Doubles values;
    for (const int position : order) values.push_back(x[position]);
    return std::tuple(values, Doubles(order.begin(), order.end()));
  };
  const auto top_k = [&](const Context& on, Tensor x) {
    return TopK(on, x, std::min(k, x.extent(axis)), axis, largest);
  };
  const auto along = [&](const Array& x) {
    const Arrays results = Along(axis, best, {x});
    return std::tuple(results[0], results[1]);
  };
  return MatchesReference(ctx, top_k, along, cases) << "\nfor k = " << k << ", axis " << axis;
}

LODEN_TEST(TopK, MatchesAStableSort) {
  for (const int64_t k : {0, 1, 5, 40, 5000})
    EXPECT_TRUE(Ranks(ctx(), k, -1, k != 5, {.dtypes = {kBFloat16, kFloat32}, .min_rank = 1}));
  EXPECT_TRUE(Ranks(ctx(), 3, 0, true, {.dtypes = {kFloat64}, .shapes = DeepShapes()}));
  EXPECT_TRUE(Ranks(ctx(), 9, 0, true, {.dtypes = {kFloat16, kFloat32}, .shapes = {{100'003}}}));
  for (const bool largest : {true, false}) {
    EXPECT_TRUE(Ranks(ctx(), 4, -1, largest, {.dtypes = kIntegers, .shapes = FewShapes()}));
    EXPECT_TRUE(Ranks(ctx(), 4, -1, largest, {.shapes = FewShapes()}));
  }
}

LODEN_TEST(TopK, CountsNanAsTheLargestAndZerosAsEqual) {
  for (const DataType dtype : kFloatTypes) {
    const DenseTensor x = TensorOf(ctx(), {-0.0, -kNan, kInf, 0, -kInf, kNan, -0.0}, dtype);
    EXPECT_THAT(TopK(ctx(), x, 7), testing::FieldsAre(TensorEq({kNan, kNan, kInf, 0, 0, 0, -kInf}),
                                                      TensorEq({1, 5, 2, 0, 3, 6, 4})));
    EXPECT_THAT(std::get<1>(TopK(ctx(), x, 6, 0, /*largest=*/false)), TensorEq({4, 0, 3, 6, 2, 1}));
  }
}

LODEN_TEST(Reductions, ErrorsNameTheOperatorAndTheValues) {
  const DenseTensor x = Zeros(ctx(), {2, 3});
  const DenseTensor none = Zeros(ctx(), {0, 3});
  LODEN_EXPECT_ERROR(Sum(ctx(), x, 2), kOutOfRange, "sum: axis 2");
  LODEN_EXPECT_ERROR(Sum(ctx(), x, {1, -1}), kInvalidArgument, "sum: axes [1, -1]");
  LODEN_EXPECT_ERROR(Mean(ctx(), Zeros(ctx(), {1}, kInt32)), kNotFound,
                     "mean: no kernel for int32");
  LODEN_EXPECT_ERROR(Max(ctx(), none), kInvalidArgument, "max: shape [0, 3]");
  LODEN_EXPECT_ERROR(Min(ctx(), none, 0), kInvalidArgument, "min: shape [0, 3]");
  LODEN_EXPECT_ERROR(ArgMax(ctx(), none, 0), kInvalidArgument, "argmax: shape [0, 3]");
  EXPECT_EQ(Max(ctx(), none, 1).shape(), Shape{0});
  EXPECT_EQ(ArgMin(ctx(), none).shape(), Shape{0});
  LODEN_EXPECT_ERROR(ArgMin(ctx(), x, -3), kOutOfRange, "argmin: axis -3");
  LODEN_EXPECT_ERROR(CumSum(ctx(), Zeros(ctx(), {})), kOutOfRange, "cumsum: axis -1");
  for (const int64_t k : {4, -1}) {
    EXPECT_THAT([&] { TopK(ctx(), x, k); },
                testing::ThrowsMessage<Error>(testing::ContainsRegex(StrCat("^top_k: .*", k))));
  }
}

}  // namespace
}  // namespace loden::test

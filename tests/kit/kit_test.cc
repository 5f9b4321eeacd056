// The kit must pass what is right, and fail what is wrong with a message that finds the fault. The
// operators here are plain host code, so that each can have one fault.

#include "loden/tests/kit/kit.h"

#include <cmath>
#include <numeric>

namespace loden::test {
namespace {

using enum DataType;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string Why(const testing::AssertionResult& result) {
  return result ? "it passed" : result.message();
}

template <typename T, typename Matcher>
std::string Why(const T& actual, const Matcher& matcher) {
  testing::StringMatchResultListener listener;
  return testing::ExplainMatchResult(matcher, actual, &listener) ? "it passed" : listener.str();
}

DenseTensor Apply(const Context& ctx, const DenseTensor& x, FunctionRef<double(double)> function) {
  Doubles values = ValuesOf(x);
  for (double& value : values) value = function(value);
  return TensorOf(ctx, values, x.shape(), x.dtype());
}

DenseTensor Twice(const Context& ctx, const DenseTensor& x) {
  return Apply(ctx, x, [](double value) { return 2 * value; });
}

double TwiceFormula(double x) { return 2 * x; }

// The suite has the name of the function that it tests.
LODEN_TEST(Twice, RunsOnTheTargetThatItIsNamedFor) {
  const std::string place = StrCat(Twice(ctx(), TensorOf(ctx(), {1})).place());
  EXPECT_EQ(GetParam() + (place == "cpu" ? "" : ":0"),
            place == "cpu" ? NameOf(ActiveIsa()) : place);
}

TEST(EveryTarget, GetsEachTestOnce) {
  const auto* suite = testing::UnitTest::GetInstance()->GetTestSuite(0);
  for (int i = 1; suite->name() != std::string("Each/Twice"); ++i)
    suite = testing::UnitTest::GetInstance()->GetTestSuite(i);
  EXPECT_EQ(suite->total_test_count(), 2 * 5);
}

LODEN_TEST(Twice, MatchesItsReference) {
  EXPECT_TRUE(MatchesReference(ctx(), Twice, TwiceFormula, {.dtypes = {kBFloat16, kInt16}}));
}

LODEN_TEST(Matchers, ShowTheIndexAndBothValues) {
  const DenseTensor x = TensorOf(ctx(), Iota(6), {2, 3}).Transpose();
  EXPECT_THAT(x, TensorEq({0, 3, 1, 4, 2, 5}).WithShape({3, 2}).WithDataType(kFloat32));
  EXPECT_THAT(Why(x, TensorEq({0, 3, 1, 4, 2.5, 5})),
              HasSubstr("differs in 1 of 6 elements:\n  at [2, 0]: 2, expected 2.5"));
  EXPECT_THAT(Why(x, TensorClose({0, 3, 1, 4.001, 2, 5})),
              HasSubstr("at [1, 1]: 4, expected 4.001 +- 4.001e-05"));
  EXPECT_THAT(x, TensorClose({0, 3, 1, 4.001, 2, 5}).Within(0, 0.01));
  EXPECT_THAT(Why(x, TensorEq(Doubles(6, 9))), testing::EndsWith("[2, 0]: 2, expected 9\n  ..."));
  EXPECT_EQ(Why(x, TensorEq({1})), "float32[3, 2] has 6 elements, not 1");
  EXPECT_EQ(Why(x, TensorEq(x.Transpose())), "the shape is [3, 2], not [2, 3]");
  EXPECT_EQ(Why(x, TensorEq(Cast(ctx(), x, kInt8))), "the dtype is float32, not int8");
  EXPECT_THAT(x, TensorClose(Cast(ctx(), x, kInt8)));
  EXPECT_THAT(Values{x}, testing::ElementsAre(TensorEq(x)));
}

TEST(Matchers, TellSpecialAndWideValuesApart) {
  const DenseTensor special = TensorOf(Context(), {kNan, kInf, 1});
  EXPECT_THAT(special, TensorClose({kNan, kInf, 1}));
  for (const Doubles& other : {Doubles{0, kInf, 1}, {kNan, -kInf, 1}, {kNan, kInf, kInf}})
    EXPECT_THAT(special, Not(TensorClose(other).Within(1, 1)));
  EXPECT_THAT(TensorOf(Context(), {kInf, 0}), TensorClose({1e39, 1e-50}));
  EXPECT_THAT(TensorOf(Context(), {kInf}), Not(TensorClose({1e38})));
  EXPECT_THAT(Why(FromVector<int64_t>({INT64_MAX}), TensorEq(FromVector<int64_t>({INT64_MAX - 1}))),
              HasSubstr("9223372036854775807, expected 9223372036854775806"));
  EXPECT_THAT(Why(FromVector<Complex64>({{1, 2}}), TensorEq({1, 3})),
              HasSubstr("at [0, 1]: 2, expected 3"));
}

TEST(Matchers, CompareLoDs) {
  const LoDTensor x(TensorOf(Context(), {1, 2, 3}), LoD::FromLengths({{2, 1}}));
  EXPECT_THAT(x, AllOf(TensorEq(x), TensorEq({1, 2, 3}).WithLengths({{2, 1}})));
  EXPECT_EQ(Why(x, TensorEq({1, 2, 3}).WithLengths({{1, 2}})),
            "the LoD is [[0, 2, 3]], not [[0, 1, 3]]");
  EXPECT_EQ(Why(x.values(), TensorEq(x)), "it is not ragged");
  EXPECT_EQ(testing::DescribeMatcher<LoDTensor>(TensorClose({1, 2.5}).WithLengths({{2}})),
            "is close to {1, 2.5}, with LoD [[0, 2]]");
}

LODEN_TEST(Layouts, HoldTheSameValuesAtDifferentStrides) {
  const Array array{{2, 3}, Iota(6)};
  std::vector<Dims> strides;
  for (const Layout layout : kLayouts) {
    const DenseTensor tensor = TensorOf(ctx(), array, kFloat16, layout);
    EXPECT_THAT(tensor, TensorEq(array)) << layout;
    strides.push_back(tensor.strides());
  }
  EXPECT_EQ(strides, (std::vector<Dims>{{3, 1}, {3, 1}, {6, 1}, {1, 2}, {6, 2}, {-3, -1}}));
}

std::string FaultOf(const Subject& subject) {
  return Why(MatchesReference(Context(), subject, TwiceFormula, {.dtypes = {kFloat32}}));
}

// A correct Twice, except where `breaks` holds.
std::string FaultWhere(bool (*breaks)(const Context&, const DenseTensor&)) {
  return FaultOf([=](const Context& ctx, const DenseTensor& x) {
    const double factor = breaks(ctx, x) ? 2.001 : 2;
    return Apply(ctx, x, [=](double value) { return factor * value; });
  });
}

TEST(Reference, FindsAFaultInAnyShapeOrLayout) {
#define FAULT_WHERE(condition) \
  FaultWhere([](const Context& /*ctx*/, const DenseTensor& x) { return (condition); })
  EXPECT_THAT(FAULT_WHERE(x.rank() == 0), HasSubstr("for inputs float32[] contiguous,\noutput 0:"));
  EXPECT_THAT(FAULT_WHERE(x.offset() == 1), HasSubstr("unaligned"));
  EXPECT_THAT(FAULT_WHERE(x.numel() > 1 && x.strides()[0] < 0), HasSubstr("[7] reversed"));
  EXPECT_THAT(FAULT_WHERE(x.numel() > 1 && x.strides()[0] == 0), HasSubstr("broadcast to [7]"));
  EXPECT_THAT(FAULT_WHERE(x.numel() > 65536), HasSubstr("[521, 129]"));
#undef FAULT_WHERE
}

TEST(Reference, FindsFaultsThatLeaveTheValuesClose) {
  EXPECT_THAT(FaultOf([](const Context& ctx, const DenseTensor& x) {
                LODEN_REQUIRE(x.numel() > 0, kInvalidArgument, "nothing to do");
                return Twice(ctx, x);
              }),
              HasSubstr("float32[0] contiguous,\nit threw: nothing to do"));
  EXPECT_THAT(FaultOf([](const Context& ctx, const DenseTensor& x) {
                x.Write<float>(ctx);
                return Twice(ctx, x);
              }),
              HasSubstr("it wrote to input 0"));
  EXPECT_THAT(FaultOf([](const Context& ctx, const DenseTensor& x) {
                return Cast(ctx, Twice(ctx, x), kFloat64);
              }),
              HasSubstr("output 0 is float64, not float32"));
  EXPECT_THAT(FaultOf([](const Context& ctx, const DenseTensor& x) {
                const double factor = 2 + (ctx.thread_pool().size() == 3 ? 1e-6 : 0);
                return Apply(ctx, x, [=](double value) { return factor * value; });
              }),
              HasSubstr("changes from 1 thread to 3"));
  EXPECT_THAT(FaultOf("no::such"), HasSubstr("no operator 'no::such'"));
  EXPECT_EQ(Why(MatchesReference(Context(), Twice, TwiceFormula, {.min_rank = 9})),
            "there are no cases");
}

TEST(Reference, AllowsForCancellationButNotForSteps) {
  const Context cpu;
  const auto gives = [](double result) {
    return [=](const Context& ctx, const DenseTensor& /*x*/) {
      return TensorOf(ctx, {result}, Shape());
    };
  };
  const auto sum = [](const Doubles& x) { return std::accumulate(x.begin(), x.end(), 0.0); };
  const Values terms = {TensorOf(cpu, {100, -100})};
  EXPECT_TRUE(MatchesReferenceOn(cpu, gives(1e-4), sum, terms));
  EXPECT_FALSE(MatchesReferenceOn(cpu, gives(1e-2), sum, terms));
  const auto floor = [](double x) { return std::floor(x); };
  EXPECT_FALSE(MatchesReferenceOn(cpu, gives(2), floor, {TensorOf(cpu, {3}, Shape())}));
}

TEST(Reference, TakesRowsAndGivesSeveralOutputs) {
  const Formula scaled = [](const Doubles& x, const Doubles& weight) {
    return std::tuple(Doubles{x[0] * weight[0], x[1] * weight[1]}, x[0] + x[1]);
  };
  const Array weight{{2}, {10, 100}};
  const Arrays results = scaled({{{2, 2}, {1, 2, 3, 4}}, weight});
  EXPECT_EQ(results[0].values, (Doubles{10, 200, 30, 400}));
  EXPECT_EQ(results[0](1, 0), 30);
  EXPECT_EQ(results[1].shape, Shape{2});
  EXPECT_EQ(results[1].values, (Doubles{3, 7}));
  EXPECT_EQ(scaled({Array::Zeros({0, 2}), weight})[0].shape, (Shape{0, 2}));
  LODEN_EXPECT_ERROR(results[0](2, 0), kOutOfRange, "shape [2, 2] has no index [2, 0]");
}

TEST(Reference, BroadcastsTheInputsOfAnElementWiseOperator) {
  const auto first = [](const Context& /*ctx*/, const DenseTensor& a, const DenseTensor& /*b*/) {
    return a;
  };
  const auto formula = [](double a, double /*b*/) { return a; };
  EXPECT_THAT(Why(MatchesReference(Context(), first, formula)),
              HasSubstr("the shape is [1, 0], not [3, 0]"));
  EXPECT_TRUE(
      MatchesReference(Context(), first, formula, {.dtypes = {kInt8}, .broadcasts = false}));
}

LODEN_TEST(Gradient, TellsRightFromWrong) {
  const LoDTensor x = RandomLoDTensor(ctx(), LoD::FromLengths({{2, 0, 1}}), {2}, kFloat64, 1);
  const auto forward = [](const Context& ctx, const LoDTensor& in) {
    return LoDTensor(Twice(ctx, in.values()), in.lod());
  };
  const auto right = [&](const Context& ctx, const LoDTensor& dy, const LoDTensor& /*in*/) {
    return forward(ctx, dy);
  };
  const auto wrong = [](const Context& /*ctx*/, const LoDTensor& dy, const LoDTensor& /*in*/) {
    return dy;
  };
  EXPECT_TRUE(MatchesNumericGradient(ctx(), forward, right, {x}));
  EXPECT_THAT(Why(MatchesNumericGradient(ctx(), forward, wrong, {x})),
              AllOf(HasSubstr("the gradient of input 0:"), HasSubstr("at [0, 1]: ")));
  EXPECT_THAT(Why(MatchesNumericGradient(ctx(), forward, right, {Cast(ctx(), x, kFloat32)})),
              HasSubstr("need float64, not float32"));
}

TEST(Gradient, MayBeSparse) {
  const auto second_row = [](const Context& /*ctx*/, const DenseTensor& table) {
    return table.Slice(0, 1, 2);
  };
  const auto to_row = [](int64_t row) {
    return [=](const Context& /*ctx*/, const DenseTensor& dy, const DenseTensor& /*table*/) {
      return SelectedRows({row}, dy, 300);
    };
  };
  const Values table = {RandomTensor(Context(), {300, 2}, kFloat64, 1)};
  EXPECT_TRUE(MatchesNumericGradient(Context(), second_row, to_row(1), table));
  EXPECT_FALSE(MatchesNumericGradient(Context(), second_row, to_row(0), table));
}

LODEN_TEST(Measure, CountsAllocationsTransfersAndLeaks) {
  const DenseTensor x = TensorOf(ctx(), Iota(8));
  const int crossings = ctx().place().is_cpu() ? 0 : 1;
  EXPECT_THAT(Measure(ctx(), [&](const Context& ctx) { Clone(ctx, Clone(ctx, x)); }),
              AllOf(Allocations(2), PeakBytes(testing::Le(64)), NoTransfers(), NoLeaks()));
  EXPECT_THAT(Measure(ctx(), [&](const Context& ctx) { Twice(ctx, x); }),
              AllOf(Uploads(crossings), Downloads(crossings)));
  DenseTensor kept;
  const Usage leaky = Measure(ctx(), [&](const Context& ctx) { kept = Clone(ctx, x); });
  EXPECT_THAT(leaky, Not(NoLeaks()));
  EXPECT_THAT(StrCat(leaky), HasSubstr("leaks: 1 (32 B)"));
}

}  // namespace
}  // namespace loden::test

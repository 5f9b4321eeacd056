#include "loden/framework/math.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <random>
#include <string_view>
#include <vector>

#include "loden/core/cpu/isa.h"
#include "loden/core/half.h"
#include "loden/framework/patterns/vectorized.h"

namespace loden {
namespace {

using Exact = long double;  // NOLINT(google-runtime-float): the reference must outdo double.

template <typename T>
using Limits = std::numeric_limits<T>;

// Zeros, infinities, NaN, and both sides of every point at which a function changes its course.
template <typename T>
std::vector<T> EdgeCases() {
  std::vector<T> cases = {Limits<T>::quiet_NaN(), -Limits<T>::quiet_NaN()};
  const T log_underflow = std::log(Limits<T>::denorm_min()) - std::numbers::ln2_v<T>;
  for (const T edge :
       std::vector<T>{0, 0.5, 1, 4, 5.5, 6, 8.5, 20, 104, 746, std::numbers::sqrt2_v<T>,
                      std::numbers::ln2_v<T> / 2, Limits<T>::min(), Limits<T>::max(),
                      std::log(Limits<T>::min()), std::log(Limits<T>::max()), log_underflow}) {
    for (const T x : {std::nextafter(edge, -Limits<T>::infinity()), edge,
                      std::nextafter(edge, Limits<T>::infinity())}) {
      cases.insert(cases.end(), {x, -x});
    }
  }
  return cases;
}

// The edge cases, every size of number, and dense cover of the ranges in which the functions bend.
template <typename T>
std::vector<T> Samples() {
  std::vector<T> samples = EdgeCases<T>();
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose.
  std::uniform_real_distribution<T> unit(-1, 1);
  const T exp_range = -std::log(Limits<T>::denorm_min());
  for (int i = 0; i < 20000; ++i) {
    samples.push_back(BitCast<T>(static_cast<internal::FloatFormat<T>::Bits>(random())));
    for (const T range : {Limits<T>::min(), T{0.5}, T{2}, T{10}, exp_range}) {
      samples.push_back(range * unit(random));
    }
  }
  return samples;
}

// The results from one way of compiling a function.
template <typename T>
struct Evaluation {
  std::string_view way;
  std::vector<T> results;
};

template <typename T, typename Function>
__attribute__((noinline)) T CallScalar(Function function, T x) {
  return function(x);
}

// Applies `function` one call at a time, then vectorised for each instruction set of this CPU.
template <typename T, typename Function>
std::vector<Evaluation<T>> EvaluateEveryWay(Function function, const std::vector<T>& inputs) {
  std::vector<T> results(inputs.size());
  std::ranges::transform(inputs, results.begin(), [&](T x) { return CallScalar(function, x); });
  std::vector<Evaluation<T>> evaluations = {{"scalar", results}};

  const Isa original = ActiveIsa();
  for (const Isa isa : {Isa::kBaseline, Isa::kAvx2, Isa::kAvx512}) {
    if (isa > SupportedIsa()) break;
    LimitIsa(isa);
    RunVectorized([function, in = inputs.data(), out = results.data(), size = inputs.size()](auto) {
#pragma omp simd
      for (size_t i = 0; i < size; ++i) out[i] = function(in[i]);
    });
    evaluations.push_back({NameOf(isa), results});
  }
  LimitIsa(original);
  return evaluations;
}

// Expects `accept(result, reference(x))` for every sample x, however `function` is compiled.
template <typename T, typename Function, typename Accept>
void ExpectOnSamples(Function function, Exact (*reference)(Exact), Accept accept) {
  const std::vector<T> inputs = Samples<T>();
  const std::vector<Evaluation<T>> evaluations = EvaluateEveryWay(function, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Exact exact = reference(inputs[i]);
    for (const auto& [way, results] : evaluations) {
      ASSERT_TRUE(accept(results[i], exact))
          << way << ": f(" << inputs[i] << ") is " << results[i] << ", not " << exact;
    }
  }
}

// Tells zeros apart, and takes all NaNs as one.
template <typename T>
bool Identical(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

// Zeros, infinities and NaN must be met exactly. Nothing may be larger than `largest`.
template <typename T>
auto WithinUlps(Exact bound, T largest = Limits<T>::infinity()) {
  return [=](T result, Exact exact) {
    const auto rounded = static_cast<T>(exact);
    if (exact == 0 || !std::isfinite(rounded)) return Identical(result, rounded);
    const int exponent = std::max(std::ilogb(exact), Limits<T>::min_exponent - 1);
    const Exact ulp = std::ldexp(Exact{Limits<T>::epsilon()}, exponent);
    return std::abs(result - exact) <= bound * ulp && std::abs(result) <= largest &&
           std::signbit(result) == std::signbit(exact);
  };
}

template <typename T>
bool IsExact(T result, Exact exact) {
  return Identical(result, static_cast<T>(exact));
}

template <typename T>
class MathTest : public testing::Test {};

using FloatingTypes = testing::Types<float, double>;
TYPED_TEST_SUITE(MathTest, FloatingTypes);

TYPED_TEST(MathTest, AbsIsExact) {
  ExpectOnSamples<TypeParam>([](auto x) { return Abs(x); }, fabsl, IsExact<TypeParam>);
}

TYPED_TEST(MathTest, IsNanFindsOnlyNan) {
  ExpectOnSamples<TypeParam>([](auto x) -> TypeParam { return IsNan(x) ? 1 : 0; },
                             [](Exact x) -> Exact { return std::isnan(x) ? 1 : 0; },
                             IsExact<TypeParam>);
}

TYPED_TEST(MathTest, SqrtIsCorrectlyRounded) {
  ExpectOnSamples<TypeParam>([](auto x) { return Sqrt(x); }, sqrtl, WithinUlps<TypeParam>(0.5));
}

TYPED_TEST(MathTest, ExpIsWithinTwoUlps) {
  ExpectOnSamples<TypeParam>([](auto x) { return Exp(x); }, expl, WithinUlps<TypeParam>(2));
}

TYPED_TEST(MathTest, LogIsWithinTwoUlps) {
  ExpectOnSamples<TypeParam>([](auto x) { return Log(x); }, logl, WithinUlps<TypeParam>(2));
}

TYPED_TEST(MathTest, Log1pIsWithinThreeUlps) {
  ExpectOnSamples<TypeParam>([](auto x) { return Log1p(x); }, log1pl, WithinUlps<TypeParam>(3));
}

TYPED_TEST(MathTest, SigmoidIsWithinFourUlps) {
  ExpectOnSamples<TypeParam>([](auto x) { return Sigmoid(x); },
                             [](Exact x) { return 1 / (1 + std::exp(-x)); },
                             WithinUlps<TypeParam>(4, 1));
}

TYPED_TEST(MathTest, SinAndCosAreWithinFourUlps) {
  ExpectOnSamples<TypeParam>([](auto x) { return Sin(x); }, sinl, WithinUlps<TypeParam>(4));
  ExpectOnSamples<TypeParam>([](auto x) { return Cos(x); }, cosl, WithinUlps<TypeParam>(4));
}

TYPED_TEST(MathTest, PowIsWithinFourUlps) {
  using T = TypeParam;
  static T other = 0;  // A reference is a plain function.
  for (const T value : {T{2}, T{-3}, T{0.75}, T{20.5}}) {
    SCOPED_TRACE(other = value);
    ExpectOnSamples<T>([value](T x) { return Pow(x, value); },
                       [](Exact x) { return powl(x, other); }, WithinUlps<T>(4));
    ExpectOnSamples<T>([value](T x) { return Pow(value, x); },
                       [](Exact x) { return powl(other, x); }, WithinUlps<T>(4));
  }
}

TYPED_TEST(MathTest, FloorCeilAndRoundAreExact) {
  ExpectOnSamples<TypeParam>([](auto x) { return Floor(x); }, floorl, IsExact<TypeParam>);
  ExpectOnSamples<TypeParam>([](auto x) { return Ceil(x); }, ceill, IsExact<TypeParam>);
  ExpectOnSamples<TypeParam>([](auto x) { return Round(x); }, rintl, IsExact<TypeParam>);
}

TYPED_TEST(MathTest, TanhIsWithinThreeUlps) {
  ExpectOnSamples<TypeParam>([](auto x) { return Tanh(x); }, tanhl, WithinUlps<TypeParam>(3, 1));
}

TYPED_TEST(MathTest, ErfIsWithinThreeUlps) {
  ExpectOnSamples<TypeParam>([](auto x) { return Erf(x); }, erfl, WithinUlps<TypeParam>(3, 1));
}

TYPED_TEST(MathTest, NormalCdfIsAProbabilityWithinItsAbsoluteBound) {
  const Exact bound = std::same_as<TypeParam, float> ? 1.2e-7 : 2.3e-16;
  ExpectOnSamples<TypeParam>(
      [](auto x) { return NormalCdf(x); },
      [](Exact x) { return std::erfc(-x / std::numbers::sqrt2_v<Exact>) / 2; },
      [=](TypeParam result, Exact exact) {
        if (std::isnan(exact)) return std::isnan(result);
        return std::abs(result - exact) <= bound && result >= 0 && result <= 1;
      });
}

TYPED_TEST(MathTest, NormalCdfIsExactInItsTails) {
  using T = TypeParam;
  constexpr T kInfinity = Limits<T>::infinity();
  const T start = std::nextafter(std::same_as<T, float> ? T{5.5} : T{8.5}, kInfinity);
  std::vector<T> inputs = Samples<T>();
  std::erase_if(inputs, [=](T x) { return !(std::abs(x) >= start); });
  for (const auto& [way, results] : EvaluateEveryWay([](T x) { return NormalCdf(x); }, inputs)) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      ASSERT_TRUE(Identical<T>(results[i], inputs[i] > 0 ? 1 : 0)) << way << ": " << inputs[i];
    }
  }
}

TYPED_TEST(MathTest, RoundResultsAreExact) {
  using T = TypeParam;
  EXPECT_EQ(Exp(T{0}), 1);
  EXPECT_EQ(Exp(-T{0}), 1);
  EXPECT_EQ(NormalCdf(T{0}), 0.5);
  EXPECT_EQ(Tanh(-Limits<T>::infinity()), -1);
  EXPECT_EQ(Erf(-Limits<T>::infinity()), -1);
}

TYPED_TEST(MathTest, MaxAndMinPropagateNanAndKeepTheFirstOfATie) {
  using T = TypeParam;
  const std::vector<T> inputs = EdgeCases<T>();
  for (const T a : inputs) {
    // std::max and std::min also keep the first of a tie.
    const auto maxima = EvaluateEveryWay([a](T b) { return Max(a, b); }, inputs);
    const auto minima = EvaluateEveryWay([a](T b) { return Min(a, b); }, inputs);
    for (size_t way = 0; way < maxima.size(); ++way) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        const T b = inputs[i];
        const bool nan = std::isunordered(a, b);
        ASSERT_TRUE(Identical(maxima[way].results[i], nan ? a + b : std::max(a, b)) &&
                    Identical(minima[way].results[i], nan ? a + b : std::min(a, b)))
            << maxima[way].way << ": " << a << " and " << b;
      }
    }
  }
}

TEST(IntegerMathTest, NeedsNoConversion) {
  constexpr int64_t kLargest = Limits<int64_t>::max();
  EXPECT_EQ(Max(kLargest - 1, kLargest), kLargest);
  EXPECT_EQ(Min(kLargest, kLargest - 1), kLargest - 1);
  EXPECT_EQ(Abs(-kLargest), kLargest);
  EXPECT_EQ(Abs(int8_t{-7}), 7);
  EXPECT_EQ(Abs(uint8_t{200}), 200);
  EXPECT_TRUE(Max(false, true));
  EXPECT_FALSE(IsNan(kLargest));
}

TEST(IntegerMathTest, AbsLeavesTheMostNegativeInteger) {
  EXPECT_EQ(Abs(Limits<int32_t>::min()), Limits<int32_t>::min());
}

TEST(RunVectorizedTest, FollowsTheActiveInstructionSet) {
  const Isa original = ActiveIsa();
  for (const Isa isa : {Isa::kBaseline, Isa::kAvx2, Isa::kAvx512}) {
    LimitIsa(isa);
    int bytes = 0;
    RunVectorized([&](auto vector_bytes) { bytes = vector_bytes; });
    EXPECT_EQ(bytes, 16 << static_cast<int>(ActiveIsa()));
  }
  LimitIsa(original);
}

}  // namespace
}  // namespace loden

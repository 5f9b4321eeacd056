#include <cmath>
#include <numeric>

#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

LODEN_TEST_PLUGIN(ACME_PLUGIN);

LODEN_TEST(Swish, MatchesItsReference) {
  EXPECT_TRUE(MatchesReference(ctx(), Subject("acme::swish", {{"beta", 1.5}}),
                               [](double x) { return x / (1 + std::exp(-1.5 * x)); }));
}

LODEN_TEST(Swish, KeepsALoD) {
  const LoDTensor x(TensorOf(ctx(), {0, 100, -100}), LoD::FromLengths({{2, 1}}));
  const auto y = CallOperator<"acme::swish", LoDTensor>(ctx(), x, 1.0, Out());
  EXPECT_THAT(y, TensorClose({0, 100, 0}).Within(1e-5, 1e-30).WithLengths({{2, 1}}));
}

std::tuple<Doubles, Doubles> PlainRmsNorm(const Doubles& x, const Doubles& residual,
                                          const Doubles& weight) {
  Doubles sum = x;
  for (size_t j = 0; j < x.size(); ++j) sum[j] += residual[j];
  const double squares = std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0);
  const double rms = std::sqrt(squares / static_cast<double>(x.size()) + 1e-6);
  Doubles y = sum;
  for (size_t j = 0; j < x.size(); ++j) y[j] *= weight[j] / rms;
  return {y, sum};
}

LODEN_TEST(RmsNorm, MatchesItsReference) {
  EXPECT_TRUE(MatchesReference(ctx(), "acme::rms_norm", &PlainRmsNorm,
                               {.inputs = {Input(), Input(), PerColumn()}}));
}

LODEN_TEST(RmsNorm, HasTheRightGradient) {
  const auto backward = [](const Context& ctx, const Values& in) -> Values {
    const Value sum = Operator::Get("acme::rms_norm").Call(ctx, {in[2], in[3], in[4]})[1];
    const Values out = Operator::Get("acme::rms_norm_grad").Call(ctx, {in[0], in[1], sum, in[4]});
    return {out[0], out[0], out[1]};
  };
  const auto random = [&](const Shape& shape, int seed) {
    return RandomTensor(ctx(), shape, DataType::kFloat64, seed);
  };
  EXPECT_TRUE(MatchesNumericGradient(ctx(), "acme::rms_norm", backward,
                                     {random({70, 5}, 1), random({70, 5}, 2), random({5}, 3)}));
}

LODEN_TEST(RmsNorm, AllocatesOnlyItsOutputs) {
  const DenseTensor x = RandomTensor(ctx(), {64, 100}, DataType::kFloat32, 1);
  const Usage usage = Measure(ctx(), [&](const Context& ctx) {
    Operator::Get("acme::rms_norm").Call(ctx, {x, x, x.Select(0, 0)});
  });
  EXPECT_THAT(usage, testing::AllOf(Allocations(2), NoTransfers(), NoLeaks()));
}

}  // namespace
}  // namespace loden::test

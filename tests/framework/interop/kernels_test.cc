// Accessors and Eigen expressions inside kernels.

#include <cmath>
#include <numeric>

#include "loden/core/sim/sim.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

LODEN_TEST_PLUGIN("tests/framework/interop/libinterop.so");

Cases Matrices() {
  return {.dtypes = {DataType::kFloat32}, .shapes = {{0, 3}, {1, 1}, {3, 17}, {521, 129}}};
}

LODEN_TEST(Accessors, FollowAnyStridesInAKernel) {
  const auto transposed = [](const Array& x) {
    Array y = Array::Zeros({x.shape[1], x.shape[0]});
    for (int64_t i = 0; i < x.shape[0]; ++i) {
      for (int64_t j = 0; j < x.shape[1]; ++j) y(j, i) = x(i, j);
    }
    return y;
  };
  EXPECT_TRUE(MatchesReference(ctx(), "test::transposed", transposed, Matrices()));
}

LODEN_TEST(EigenExpressions, RunInAKernel) {
  const auto norm = [](const Doubles& x) {
    return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
  };
  EXPECT_TRUE(MatchesReference(ctx(), "test::row_norms", norm, Matrices()));
}

TEST(EigenExpressions, AreQueuedOrderedAndChecked) {
  const Context first = Context("sim").WithNewStream();
  const Context second = first.WithNewStream();
  const Subject norms("test::row_norms");
  sim::Gate gate(first.stream());
  const Values result = norms(second, {TensorOf(first, {3, 4}, {1, 2})});
  gate.Open();
  EXPECT_THAT(result[0], TensorEq({5}));

  norms(first, {Empty(first, {1, 2})});
  EXPECT_THAT(sim::TakeReports(), testing::ElementsAre(testing::HasSubstr("test::row_norms")));
}

TEST(EigenExpressions, AreSkippedByShapeInference) {
  const auto inferred = Operator::Get("test::row_norms").Infer({Empty(Context(), {5, 2})});
  EXPECT_EQ(ElementsOf(inferred.value_or(Values()).at(0)).shape(), Shape{5});
}

}  // namespace
}  // namespace loden::test

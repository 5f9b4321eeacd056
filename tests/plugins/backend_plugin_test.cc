#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

LODEN_TEST_PLUGIN("tests/plugins/libtoy_backend.so");
LODEN_TEST_PLUGIN("tests/plugins/libacme.so");
LODEN_TEST_PLUGIN("tests/plugins/libzenith.so");

TEST(AThirdPartysBackend, IsATargetOfEveryTest) {
  EXPECT_THAT(Targets(), testing::Contains("toy"));
}

LODEN_TEST(AThirdPartysBackend, RunsAnotherPartysOperator) {
  if (GetParam() == "cuda") GTEST_SKIP() << "these plugins are not built for CUDA";
  EXPECT_TRUE(MatchesReference(ctx(), "acme::step", [](double x) { return x + 1; },
                               {.dtypes = {DataType::kFloat32}}));
}

TEST(AThirdPartysBackend, PrefersItsOwnKernel) {
  const Subject step("zenith::step");
  for (const auto& [place, expected] : {std::pair("toy", 0.0), {"sim", 4}, {"cpu", 4}}) {
    const Context ctx(place);
    EXPECT_THAT(step(ctx, {TensorOf(ctx, {5})})[0], TensorEq({expected})) << place;
  }
}

TEST(AThirdPartysBackend, ExchangesTensorsWithOtherDevices) {
  const Context toy("toy");
  const Context sim("sim");
  const DenseTensor x = To(toy, TensorOf(sim, Iota(4), {2, 2}).Transpose());
  EXPECT_EQ(StrCat(x.place()), "toy:0");
  EXPECT_THAT(To(sim, Cast(toy, x, DataType::kInt8)), TensorEq({0, 2, 1, 3}));
}

}  // namespace
}  // namespace loden::test

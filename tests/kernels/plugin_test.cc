#include <dlfcn.h>

#include <cmath>

#include "loden/loden.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/targets.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

constexpr const char* kPlugin = "tests/kernels/libswish.so";

constinit TypedOperator<DenseTensor(const DenseTensor&, double)> swish("acme::swish");

[[noreturn]] void AskLoadAndAskAgain() {
  const Context cpu;
  EXPECT_EQ(Operator::Find("acme::swish"), nullptr);
  LODEN_EXPECT_ERROR(swish(cpu, Zeros(cpu, {1}), 1), kNotFound, "no operator 'acme::swish'");
  EXPECT_NE(dlopen(kPlugin, RTLD_NOW), nullptr);
  EXPECT_EQ(StrCat(Operator::Get("acme::swish").schema()),
            "acme::swish(tensor x, float beta = 1) -> tensor");
  EXPECT_TRUE(Holds(swish(cpu, TensorOf(cpu, {3}), 0), {1.5}));
  std::exit(testing::Test::HasFailure() ? 1 : 0);
}

// In a new process, since a plugin is never unloaded.
TEST(Plugin, IsAbsentThenLoadedThenPresent) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(AskLoadAndAskAgain(), testing::ExitedWithCode(0), "");
}

LODEN_SUITE_ON_EVERY_TARGET(PluginOperator);

TEST_P(PluginOperator, RunsOnStridedBFloat16) {
  LoadPlugin(GetParam() == "cuda" ? "tests/kernels/libswish_cuda.so" : kPlugin);
  const DenseTensor whole = RandomTensor(ctx(), {129, 400}, DataType::kBFloat16, 1);
  for (const DenseTensor& x : {whole.Slice(1, 1, 400, 2), whole.Transpose()}) {
    Expected expected{x.shape(), ValuesOf(x)};
    for (double& value : expected.values) value /= 1 + std::exp(-1.5 * value);
    const Values by_name = Operator::Get("acme::swish").Call(ctx(), {x}, {{"beta", 1.5}});
    EXPECT_EQ(by_name[0].As<DenseTensor>().dtype(), DataType::kBFloat16);
    EXPECT_TRUE(IsClose(by_name[0].As<DenseTensor>(), expected));
    EXPECT_TRUE(IsClose(swish(ctx(), x, 1.5), expected));
  }
}

}  // namespace
}  // namespace loden::test

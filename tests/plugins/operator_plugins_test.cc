// Plugins that bring operators. tests/core/plugin_test.cc has the rules that all registries share.

#include <dlfcn.h>

#include "loden/core/backend.h"
#include "loden/core/plugin.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

std::string PathOf(const std::string& plugin) { return "tests/plugins/lib" + plugin + ".so"; }

double StepFromFive(const char* name, const char* place) {
  const Context ctx(place);
  return ValuesOf(ElementsOf(Subject(name)(ctx, {TensorOf(ctx, {5})})[0]))[0];
}

// In a new process, since a plugin is never unloaded.
void InNewProcess(void (*body)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((body(), std::exit(testing::Test::HasFailure() ? 1 : 0)), testing::ExitedWithCode(0),
              "");
}

TEST(OperatorPlugins, EqualNamesInDifferentNamespacesStayApart) {
  InNewProcess([] {
    // With global symbols, one library's functions may replace another's.
    for (const char* plugin : {"acme", "zenith"})
      ASSERT_NE(dlopen(PathOf(plugin).c_str(), RTLD_NOW | RTLD_GLOBAL), nullptr) << dlerror();
    for (const char* place : {"cpu", "sim"}) {
      EXPECT_EQ(StepFromFive("acme::step", place), 6);
      EXPECT_EQ(StepFromFive("zenith::step", place), 4);
    }
    EXPECT_EQ(Operator::Find("step"), nullptr);
  });
}

TEST(OperatorPlugins, AnOverrideServesItsBackendEvenThroughAHandleInUse) {
  InNewProcess([] {
    const Context sim("sim");
    const DenseTensor five = TensorOf(sim, {5});
    const TypedOperator<DenseTensor(const DenseTensor&)> step("acme::step");
    LoadPlugin(PathOf("acme"));
    EXPECT_THAT(step(sim, five), TensorEq({6}));
    LoadPlugin(PathOf("faster"));
    EXPECT_THAT(step(sim, five), TensorEq({0}));
    EXPECT_EQ(StepFromFive("acme::step", "cpu"), 6);
  });
}

TEST(OperatorPlugins, AnOverrideMayComeFirst) {
  InNewProcess([] {
    LoadPlugin(PathOf("faster"));
    LODEN_EXPECT_ERROR(StepFromFive("acme::step", "cpu"), kNotFound, "there are sim (float32)");
    LoadPlugin(PathOf("acme"));
    EXPECT_EQ(StepFromFive("acme::step", "sim"), 0);
    EXPECT_EQ(StepFromFive("acme::step", "cpu"), 6);
  });
}

void ExpectNothingOfTheImitator() {
  EXPECT_EQ(StepFromFive("acme::step", "cpu"), 6);
  EXPECT_EQ(Operator::Find("imitator::own"), nullptr);
  EXPECT_EQ(BackendRegistry().Find("imitation"), nullptr);
}

TEST(OperatorPlugins, AClashNamesBothLibrariesAndLeavesNothing) {
  InNewProcess([] {
    LoadPlugin(PathOf("acme"));
    LODEN_EXPECT_ERROR(LoadPlugin(PathOf("imitator")), kAlreadyExists,
                       PathOf("imitator") +
                           " registers the kernel 'acme::step/cpu/float32', which " +
                           PathOf("acme"));
    ExpectNothingOfTheImitator();
  });
}

TEST(OperatorPlugins, AClashInABareDlopenIsLoggedAndLeavesNothing) {
  InNewProcess([] {
    LoadPlugin(PathOf("acme"));
    testing::internal::CaptureStderr();
    EXPECT_NE(dlopen(PathOf("imitator").c_str(), RTLD_NOW), nullptr);
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                testing::ContainsRegex("libimitator.so.*libacme.so"));
    ExpectNothingOfTheImitator();
  });
}

}  // namespace
}  // namespace loden::test

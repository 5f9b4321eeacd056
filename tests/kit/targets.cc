#include "loden/tests/kit/targets.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <set>

#include "loden/core/backend.h"
#include "loden/core/error.h"
#include "loden/core/plugin.h"

namespace loden::test {

std::vector<std::string> Targets() {
  std::vector<std::string> targets = {"baseline", "avx2", "avx512", "sim", "cuda"};
  for (const std::string& name : BackendRegistry().Keys()) {
    if (name != "cpu" && name != "meta" && std::ranges::count(targets, name) == 0)
      targets.push_back(name);
  }
  return targets;
}

// What TEST_P and INSTANTIATE_TEST_SUITE_P do. Those need a class that has the suite's name, and
// that would hide the operator which the suite is named after.
bool RegisterOnEveryTarget(const char* suite, const char* name, const char* file, int line,
                           testing::internal::TestMetaFactoryBase<std::string>* factory) {
  auto* tests = testing::UnitTest::GetInstance()
                    ->parameterized_test_registry()
                    .GetTestSuitePatternHolder<OnEveryTarget>(suite, {file, line});
  tests->AddTestPattern(suite, name, factory, {file, line});
  static std::set<std::string> suites;
  if (!suites.insert(suite).second) return true;
  // The prefix lets plain TESTs share the suite's name.
  tests->AddTestSuiteInstantiation(
      "Each", [] { return testing::ValuesIn(Targets()); },
      [](const testing::TestParamInfo<std::string>& test) { return test.param; }, file, line);
  return true;
}

void OnEveryTarget::SetUp() {
  for (const Isa isa : {Isa::kBaseline, Isa::kAvx2, Isa::kAvx512}) {
    if (NameOf(isa) != GetParam()) continue;
    if (isa > SupportedIsa()) GTEST_SKIP() << "this processor has no " << NameOf(isa);
    return LimitIsa(isa);
  }
  try {
    ctx_ = Context(GetParam());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
    GTEST_SKIP() << error.what();
  }
}

bool LoadPluginUnderTest(const std::string& path) noexcept {
  try {
    LoadPlugin(path);
    const std::string twin = path.substr(0, path.rfind(".so")) + "_cuda.so";
    if (std::filesystem::exists(twin)) LoadPlugin(twin);
    return true;
  } catch (const std::exception& error) {
    std::cerr << "LODEN_TEST_PLUGIN: " << error.what() << '\n';
    std::_Exit(1);
  }
}

}  // namespace loden::test

#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "loden/core/cpu/isa.h"
#include "loden/framework/context.h"

namespace loden::test {

// Each build of a kernel: the CPU's instruction sets, "sim", "cuda", and any other back end that is
// registered.
std::vector<std::string> Targets();

// Runs a test on the target that GetParam() names. If the machine lacks it, the test is skipped.
class OnEveryTarget : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override { LimitIsa(outer_isa_); }

  const Context& ctx() const { return ctx_; }

 private:
  Isa outer_isa_ = ActiveIsa();
  Context ctx_;
};

// For LODEN_TEST. It is no member, since a member's name would hide an operator's in every test.
bool RegisterOnEveryTarget(const char* suite, const char* name, const char* file, int line,
                           testing::internal::TestMetaFactoryBase<std::string>* factory);

// Loads "dir/libx.so", and "dir/libx_cuda.so" if that was built. If it cannot, the program ends.
bool LoadPluginUnderTest(const std::string& path) noexcept;

}  // namespace loden::test

// As TEST, but it runs once on every target, with `ctx()`. The suite needs no declaration.
#define LODEN_TEST(Suite, Name)                                                    \
  class Suite##_##Name##_Test final : public ::loden::test::OnEveryTarget {        \
    void TestBody() override;                                                      \
  };                                                                               \
  static const bool Suite##_##Name##_added = ::loden::test::RegisterOnEveryTarget( \
      #Suite, #Name, __FILE__, __LINE__,                                           \
      new ::testing::internal::TestMetaFactory<Suite##_##Name##_Test>());          \
  void Suite##_##Name##_Test::TestBody()

// The same in two steps: this declares a suite, whose tests are TEST_Ps.
#define LODEN_SUITE_ON_EVERY_TARGET(Suite)                                       \
  using Suite = ::loden::test::OnEveryTarget;                                    \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::loden::test::Targets()), \
                           [](const auto& test) { return test.param; })

// At namespace scope: loads a plugin's kernels and back ends before any test.
#define LODEN_TEST_PLUGIN(path) \
  static const bool LODEN_CONCAT(loden_loaded_, __LINE__) = ::loden::test::LoadPluginUnderTest(path)

#pragma once

#include <gtest/gtest.h>

#include <string>

#include "loden/core/cpu/isa.h"
#include "loden/framework/context.h"

namespace loden::test {

// Runs a test with each build of a kernel: on the CPU under each instruction set, and on each
// device. Where the machine lacks one, the test is skipped.
class OnEveryTarget : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override { LimitIsa(outer_isa_); }

  const Context& ctx() const { return ctx_; }

 private:
  Isa outer_isa_ = ActiveIsa();
  Context ctx_;
};

}  // namespace loden::test

// Declares a suite whose TEST_Ps run on every target, each with `ctx()`.
#define LODEN_SUITE_ON_EVERY_TARGET(Suite)                                                        \
  using Suite = ::loden::test::OnEveryTarget;                                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("baseline", "avx2", "avx512", "sim", "cuda"), \
                           [](const auto& test) { return test.param; })

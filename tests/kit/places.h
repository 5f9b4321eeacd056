#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "loden/core/error.h"
#include "loden/core/place.h"

namespace loden::test {

// Runs a test once on device 0 of each back end. Where one is absent, the test is skipped.
class OnEveryBackend : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      place_ = Place(GetParam());
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kNotFound) throw;
      GTEST_SKIP() << error.what();
    }
  }

  Place place() const { return place_; }

 private:
  Place place_;
};

}  // namespace loden::test

// Declares a suite whose TEST_Ps run on every back end, each at `place()`.
#define LODEN_SUITE_ON_EVERY_BACKEND(Suite)                                \
  using Suite = ::loden::test::OnEveryBackend;                             \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "sim", "cuda"), \
                           [](const auto& test) { return test.param; })

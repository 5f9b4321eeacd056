// The main function of a Loden test: it takes --loden_* flags, and fails a test that leaves a
// report from sim's checker untaken.

#include <gflags/gflags.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "loden/core/sim/sim.h"

namespace {

class FailOnCheckerReports : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    for (const std::string& report : loden::sim::TakeReports()) ADD_FAILURE() << "sim: " << report;
  }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  testing::UnitTest::GetInstance()->listeners().Append(new FailOnCheckerReports);
  return RUN_ALL_TESTS();
}

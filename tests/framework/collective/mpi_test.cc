// Starts the tests of mpi_rank.cc under mpirun.

#include <gmock/gmock.h>

#include <csignal>

#include "loden/tests/framework/collective/mpirun.h"

namespace loden::test {
namespace {

using testing::HasSubstr;

Outcome RunTests(int ranks, const std::string& filter) {
  return RunRanks(
      ranks, {"tests/framework/collective/mpi_rank", "--gtest_brief", "--gtest_filter=" + filter});
}

void ExpectPass(int ranks, const std::string& filter) {
  const auto [exit_code, output] = RunTests(ranks, filter);
  EXPECT_EQ(exit_code, 0) << output;
  EXPECT_THAT(output, testing::ContainsRegex("PASSED  ] [1-9]"));
  EXPECT_THAT(output, testing::Not(testing::ContainsRegex("SKIPPED|WARN")));
}

TEST(Mpirun, OneRankConforms) { ExpectPass(1, "-Alone.*"); }
TEST(Mpirun, TwoRanksConform) { ExpectPass(2, "-Alone.*"); }
TEST(Mpirun, ThreeRanksConform) { ExpectPass(3, "-Alone.*"); }

TEST(Mpirun, AProgramThatInitializedMpiFinalizesIt) { ExpectPass(2, "Alone.TheProgramOwnsMpi"); }

TEST(Mpirun, CountsPastThirtyOneBits) { ExpectPass(2, "Alone.MovesMoreThanTwoGibibytes"); }

TEST(Mpirun, ACallEndsOnItsDeadlineOrAnAbort) {
  const auto [exit_code, output] = RunTests(2, "Alone.TimesOutWhenARankNeverComes");
  EXPECT_THAT(output, HasSubstr("rank 0 gave up"));
  EXPECT_EQ(exit_code, 1) << output;
}

TEST(Mpirun, ALostRankEndsTheJob) {
  const Outcome failed = RunTests(2, "Alone.ARankFails");
  EXPECT_EQ(failed.exit_code, 7) << failed.output;
  const Outcome killed = RunTests(2, "Alone.ARankIsKilled");
  EXPECT_EQ(killed.exit_code, 128 + SIGKILL) << killed.output;
}

}  // namespace
}  // namespace loden::test

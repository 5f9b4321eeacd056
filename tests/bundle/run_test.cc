// The script of tools/gpu_bundle, on a bundle that holds this program with cases that misbehave.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "loden/tests/kit/process.h"

namespace loden::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;

class Subject : public testing::Test {
 public:
  static void Add(const char* name, void (*body)()) {
    testing::RegisterTest("Subject", name, nullptr, nullptr, __FILE__, __LINE__,
                          [body] { return new Subject(body); });
  }

 private:
  explicit Subject(void (*body)()) : body_(body) {}
  void TestBody() override { body_(); }

  void (*body_)();
};

bool is_ruined = false;  // As a GPU's context is after a bad address.

[[maybe_unused]] const bool kIsInBundle = [] {
  if (std::getenv("IN_BUNDLE") == nullptr) return false;
  Subject::Add("Passes/sim", [] {});
  Subject::Add("Skips/sim", [] { GTEST_SKIP(); });
  Subject::Add("Fails/sim", [] {
    is_ruined = true;
    FAIL() << "the reason";
  });
  Subject::Add("FollowsAFailure/sim", [] { EXPECT_FALSE(is_ruined); });
  Subject::Add("Crashes/sim", [] { std::abort(); });
  Subject::Add("Hangs/sim", [] { pause(); });
  Subject::Add("ComesLast/sim", [] {});
  Subject::Add("IsForAnotherBackEnd/avx2", [] { FAIL(); });
  return true;
}();

class BundleRun : public testing::Test {
 protected:
  void SetUp() override {
    if (RunProgram({"python3", "-P", "-c", "import lzma"}).exit_code != 0)
      GTEST_SKIP() << "it needs Python 3.11 or later as python3";
    fs::remove_all(bundle_);
    fs::create_directories(bundle_);
    fs::copy("tools/bundle", bundle_ / "bundle");
    fs::copy("tools/bundle/run", bundle_);
    std::ofstream(bundle_ / "loden_bundle.json")
        << R"({"links": {"loden/subject": )" << fs::canonical("/proc/self/exe") << R"(},
               "tests": [{"path": "subject", "tags": [], "arguments": [],
                          "environment": {"IN_BUNDLE": "1"}}]})";
  }

  Outcome RunTests(const std::vector<std::string>& options) const {
    std::vector<std::string> words = {bundle_ / "run", "tests", "--place=sim:0"};
    words.append_range(options);
    return RunProgram(words);
  }

 private:
  const fs::path bundle_ = fs::path(testing::TempDir()) / "bundle";
};

// The table's columns are passed, failed, skipped, not run, seconds and the verdict.

TEST_F(BundleRun, GoesOnInANewProcessAfterAFailureOrACrash) {
  const Outcome outcome = RunTests({"--exclude=Hangs"});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.output, ContainsRegex("tests +3 +2 +1 +0 +[0-9]+ +FAILED"));
  EXPECT_THAT(outcome.output, HasSubstr("the reason"));
  EXPECT_THAT(outcome.output, ContainsRegex("Subject.Crashes/sim\n +ended by signal 6"));
}

TEST_F(BundleRun, EndsASilentTest) {
  const Outcome outcome = RunTests({"--filter=Hangs", "--patience=2"});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.output, HasSubstr("was ended after 2 s of silence"));
}

TEST_F(BundleRun, PassesOnlyIfACaseDid) {
  EXPECT_EQ(RunTests({"--filter=Passes|Skips"}).exit_code, 0);
  const Outcome outcome = RunTests({"--filter=Skips"});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.output, ContainsRegex("tests +0 +0 +1 +0 +[0-9]+ +NOTHING RAN"));
}

}  // namespace
}  // namespace loden::test

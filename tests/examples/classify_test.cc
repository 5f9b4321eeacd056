#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <sstream>

#include "loden/tests/framework/collective/mpirun.h"
#include "loden/tests/kit/process.h"
#include "loden/tools/examples/labelled_text.h"
#include "loden/tools/examples/tab_separated.h"

namespace loden::test {
namespace {

namespace fs = std::filesystem;
using examples::Batch;
using examples::Classifier;
using examples::LabelledText;
using examples::ReadLabelledText;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Lines = std::vector<std::string>;

// Three labels in turn. Each has words of its own, among words that they share.
Lines Sample() {
  const Lines labels = {"fish", "007", "bird"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  Lines lines;
  for (int i = 0; i < 150; ++i) {
    std::string line = labels[i % 3] + '\t';
    for (int j = 0; j < 2 + i % 4; ++j)
      line += StrCat("any", random() % 30, ' ', labels[i % 3], random() % 8, ' ');
    lines.push_back(line + "end.");
  }
  return lines;
}

std::string Join(const Lines& lines, std::string_view end = "\n") {
  std::string text;
  for (const std::string& line : lines) text += StrCat(line, end);
  return text;
}

std::vector<double> StepLosses(const std::string& output) {
  std::vector<double> losses;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("step ")) losses.push_back(std::stod(line.substr(line.rfind(' '))));
  }
  return losses;
}

void ExpectRanksFollowOneProcess(int ranks, const fs::path& file, const std::string& flag) {
  const Lines command = {"tools/examples/classify", "--print_steps", flag, file};
  const std::string alone = RunProgram(command).output;
  const auto [exit_code, output] = RunRanks(ranks, command);
  ASSERT_EQ(exit_code, 0) << output;
  EXPECT_THAT(output, HasSubstr(StrCat(ranks, " ranks share each batch")));
  const std::vector<double> expected = StepLosses(alone);
  ASSERT_GE(expected.size(), 20) << alone;
  EXPECT_THAT(StepLosses(output), testing::Pointwise(testing::DoubleNear(1e-4), expected));
  EXPECT_THAT(output, testing::EndsWith(alone.substr(alone.find("accuracy on"))));
}

class Classify : public testing::Test {
 protected:
  Classify() { fs::create_directories(folder_); }
  ~Classify() override { fs::remove_all(folder_); }

  fs::path Write(std::string_view text) const {
    std::ofstream(folder_ / "lines.tsv", std::ios::binary) << text;
    return folder_ / "lines.tsv";
  }

  // As `bazel run` does for a user whose shell is in the file's folder.
  Outcome Run(std::string_view text, const std::string& flag = "--place=cpu") const {
    Write(text);
    return RunProgram({"env", "BUILD_WORKING_DIRECTORY=" + folder_.string(),
                       "tools/examples/classify", flag, "lines.tsv"});
  }

  void ExpectFailure(std::string_view text, std::string_view message) const {
    const auto [exit_code, output] = Run(text);
    EXPECT_EQ(exit_code, 1) << output;
    EXPECT_THAT(output, HasSubstr(message));
  }

  // "line:cell|cell|" for each row.
  Lines Rows(std::string_view text) const {
    Lines rows;
    examples::ReadRows(Write(text), [&](const examples::Row& row) {
      rows.push_back(StrCat(row.line, ':', Join(row.cells, "|")));
    });
    return rows;
  }

  const fs::path folder_ = fs::path(testing::TempDir()) / "a user's folder";
};

TEST_F(Classify, ShowsItsProgressAndItsAccuracyOnAnyPlace) {
  const auto [exit_code, output] = Run(Join(Sample()));
  EXPECT_EQ(exit_code, 0);
  EXPECT_THAT(output, HasSubstr("3 labels; training on 120 lines, and holding out 30\nepoch 1 of"));
  EXPECT_THAT(output, HasSubstr("held-out lines: 100.0% (30 of 30)"));
  EXPECT_THAT(output, HasSubstr("commonest label:  33.3% (10 of 30)"));
  EXPECT_THAT(output, HasSubstr("  007\n"));
  EXPECT_EQ(Run(Join(Sample()), "--place=sim:0").output, output);
}

TEST_F(Classify, HowAFileIsSavedChangesNothing) {
  Lines lines = Sample();
  const std::string clean = Join(lines);
  const std::string expected = Run(clean).output;
  EXPECT_EQ(Run("\xef\xbb\xbf" + Join(lines, "\r\n")).output, expected);
  EXPECT_EQ(Run(Join(lines, " \t\t\n\n\t\n")).output, expected);
  EXPECT_EQ(Run(clean.substr(0, clean.size() - 1)).output, expected);
  std::string utf16 = "\xff\xfe";
  for (const char c : clean) utf16 += {c, '\0'};
  EXPECT_EQ(Run(utf16).output, expected);
  EXPECT_EQ(
      Run("\nLabel\tText\n" + clean).output,
      "classify: leaving out line 2 as a header, since no other line has its label\n" + expected);
  lines[3].replace(0, 4, " FISH ");
  EXPECT_EQ(Run(Join(lines)).output, expected);
  lines = Sample();
  std::ranges::sort(lines);
  EXPECT_EQ(Run(Join(lines)).output, expected);
}

TEST_F(Classify, TellsASpreadsheetsQuotesFromThoseOfProse) {
  EXPECT_THAT(Rows("\"a \"\"b\"\"\"\t\"c\td\r\n\r\ne\"\r\nf\tg"),
              ElementsAre("1:a \"b\"|c\td\n\ne|", "4:f|g|"));
  EXPECT_THAT(Rows("a\t\"Yes,\" he said.\nb\t\"It goes on\nc\tand ends.\"\nd\t\"Never closed"),
              ElementsAre("1:a|\"Yes,\" he said.|", "2:b|\"It goes on|", "3:c|and ends.\"|",
                          "4:d|\"Never closed|"));
}

TEST_F(Classify, NamesAMalformedLine) {
  const std::string good = Join(Sample()) + '\n';
  ExpectFailure(good + "fish,cod\n", "lines.tsv:152 needs a label, a tab and a text, but has only");
  ExpectFailure(good + "fish\t \n", "lines.tsv:152 needs a label, a tab and a text");
  ExpectFailure(good + "\tcod\n", "lines.tsv:152 has no label");
  ExpectFailure(good + "7\tfish\tcod\n", "lines.tsv:152 has 3 columns");
  ExpectFailure(good + "caf\xe9\tcod\n", "lines.tsv:152 is not UTF-8");
  EXPECT_THAT(Run(good + "fsih\tcod\n").output, HasSubstr("only line 152 has the label 'fsih'"));
}

TEST_F(Classify, ExplainsWhatItCannotLearnFrom) {
  ExpectFailure("\n", "lines.tsv is empty");
  ExpectFailure("a\tone\n", "too few lines");
  ExpectFailure("a\t?\nb\t!\n", "has no words");
  ExpectFailure(Join(Lines(9, "a\tone")), "has only the label 'a'");
  Lines swapped;
  for (int i = 0; i < 9; ++i) swapped.push_back(StrCat("text ", i, "\tlabel", i % 2));
  ExpectFailure(Join(swapped), "the label must come before the text");
  EXPECT_THAT(Run("", "--epochs=0").output, HasSubstr("--epochs must be at least 1"));
  EXPECT_THAT(Run("", "other.tsv").output, HasSubstr("expected one file, not 2\nUsage"));
}

TEST_F(Classify, PrintsALabelAsTextAndTakesLinesWithNoWords) {
  const auto [exit_code, output] = Run(Join(Sample()) + Join(Lines(5, "\x1b[2J{}é\t:-)")));
  EXPECT_EQ(exit_code, 0);
  EXPECT_THAT(output, HasSubstr("\\u001b[2J{}é\n"));
  EXPECT_THAT(output, Not(HasSubstr("nan")));
}

TEST_F(Classify, NeverTrainsOnAHeldOutLine) {
  const LabelledText text = ReadLabelledText(Write(Join(Sample())));
  std::set<std::vector<int64_t>> lines;
  for (const Batch& part : {text.training, text.held_out}) {
    for (const LoDTensor& line : Sequences(part.words))
      lines.insert(ToVector<int64_t>(line.values()));
  }
  EXPECT_EQ(lines.size(), Sample().size());
  EXPECT_EQ(text.training.labels.numel() + text.held_out.labels.numel(), std::ssize(lines));
}

TEST_F(Classify, AStepLowersTheLossAndCopiesNothingOnceItsBatchIsOnTheDevice) {
  const LabelledText text = ReadLabelledText(Write(Join(Sample())));
  const Context ctx("sim:0");
  const Batch batch{To(ctx, text.training.words), To(ctx, text.training.labels)};
  Classifier model(ctx, text.distinct_words, 3);
  const DenseTensor first = model.Step(batch);
  const TransferCounts before = CountTransfers();
  const DenseTensor second = model.Step(batch);
  EXPECT_EQ(CountTransfers().uploads, before.uploads);
  EXPECT_EQ(CountTransfers().downloads, before.downloads);
  EXPECT_NEAR(ToVector<float>(first)[0], 120 * std::log(3), 1e-3);
  EXPECT_LT(ToVector<float>(second)[0], ToVector<float>(first)[0]);
}

TEST_F(Classify, UnderMpirunItFollowsTheLossOfOneProcess) {
  ExpectRanksFollowOneProcess(2, Write(Join(Sample())), "--place=cpu");
}

TEST_F(Classify, ARanksShareOfTheLastBatchMayBeEmpty) {
  Lines lines = Sample();
  lines.resize(121);
  const fs::path file = Write(Join(lines));
  ASSERT_EQ(ReadLabelledText(file).training.labels.numel() % Classifier::kBatchSize, 1);
  ExpectRanksFollowOneProcess(3, file, "--place=sim:0");
}

TEST_F(Classify, UnderMpirunABadFileEndsTheJob) {
  const auto [exit_code, output] = RunRanks(2, {"tools/examples/classify", Write("\n")});
  EXPECT_EQ(exit_code, 1);
  EXPECT_THAT(output, HasSubstr("lines.tsv is empty"));
}

TEST(RealText, TwoRanksFollowOneProcess) {
  const char* data = std::getenv("LODEN_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "LODEN_TEST_DATA is not set, so there is no text to learn";
  ExpectRanksFollowOneProcess(2, fs::path(data) / "text/genre.tsv", "--place=cpu");
}

TEST(RealText, TellsNewsFromWikipedia) {
  const char* data = std::getenv("LODEN_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "LODEN_TEST_DATA is not set, so there is no text to learn";
  for (const char* place : {"--place=cpu", "--place=sim:0"}) {
    const auto [exit_code, output] =
        RunProgram({"tools/examples/classify", place, fs::path(data) / "text/genre.tsv"});
    ASSERT_EQ(exit_code, 0) << output;
    constexpr std::string_view kLead = "held-out lines: ";
    EXPECT_GT(std::stod(output.substr(output.find(kLead) + kLead.size())), 72) << output;
  }
}

}  // namespace
}  // namespace loden::test

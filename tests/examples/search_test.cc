#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

#include "loden/tests/kit/process.h"
#include "loden/tools/examples/search_index.h"

namespace loden::test {
namespace {

namespace fs = std::filesystem;
using examples::Corpus;
using examples::SearchIndex;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kText =
    "The ferry leaves at dawn. Gulls follow the ferry.\n"
    "\n"
    "Bread needs flour, water and time.\n"
    "The Bäcker kneads the dough at dawn.\n"
    " \n"
    "\n"
    "A comet has a tail of dust.\n";

// Runs the program as `bazel run` does for a user whose shell is in a new folder.
class Search : public testing::Test {
 protected:
  Search() { fs::create_directories(folder_); }
  ~Search() override { fs::remove_all(folder_); }

  fs::path Write(const std::string& name, std::string_view text) const {
    std::ofstream(folder_ / name, std::ios::binary) << text;
    return folder_ / name;
  }

  Outcome Run(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"env", "BUILD_WORKING_DIRECTORY=" + folder_.string(),
                                         "tools/examples/search"});
    return RunProgram(arguments);
  }

  // The output up to the costs, which differ from run to run.
  std::string Matches(const std::vector<std::string>& arguments) const {
    const auto [exit_code, output] = Run(arguments);
    EXPECT_EQ(exit_code, 0) << output;
    return output.substr(0, output.rfind('\n', output.rfind(" words in ")));
  }

  void ExpectFailure(const std::vector<std::string>& arguments, std::string_view message) const {
    const auto [exit_code, output] = Run(arguments);
    EXPECT_EQ(exit_code, 1) << output;
    EXPECT_THAT(output, HasSubstr(message));
  }

  const fs::path folder_ = fs::path(testing::TempDir()) / "a user's folder";
};

TEST_F(Search, PrintsTheClosestParagraphsBestFirstAndThenTheCosts) {
  Write("notes.txt", kText);
  const auto [exit_code, output] = Run({"--query=BÄCKER dough dawn", "--top=2", "notes.txt"});
  EXPECT_EQ(exit_code, 0);
  EXPECT_THAT(output,
              ContainsRegex("notes.txt:3\n    Bread needs.*kneads.*notes.txt:1\n    The fe"));
  EXPECT_THAT(output, Not(HasSubstr("comet")));
  EXPECT_THAT(output, ContainsRegex("29 words in .* words a second\npeak memory: .*copies: 0 up"));
}

TEST_F(Search, TakesSeveralFilesAndALargeTop) {
  Write("notes.txt", kText);
  const std::string other = Write("other.txt", "Zebras graze");
  const std::string matches = Matches({"--query=zebras graze", "--top=99", "notes.txt", other});
  EXPECT_THAT(matches, HasSubstr("\n\n1.000  " + other + ":1\n    Zebras graze\n"));
  EXPECT_THAT(matches, HasSubstr("notes.txt:7"));
}

TEST_F(Search, NeitherThePlaceNorLineEndsNorAByteOrderMarkChangeAnything) {
  Write("notes.txt", kText);
  const std::string plain = Matches({"--query=the ferry", "notes.txt"});
  EXPECT_EQ(Matches({"--query=the ferry", "--place=sim:0", "notes.txt"}), plain);
  std::string windows = "\xef\xbb\xbf";
  for (const char c : kText) windows += c == '\n' ? "\r\n" : std::string(1, c);
  Write("notes.txt", windows);
  EXPECT_EQ(Matches({"--query=the ferry", "notes.txt"}), plain);
}

TEST_F(Search, SearchesItsOwnDocsWithNoArguments) {
  EXPECT_THAT(Matches({}), ContainsRegex("0\\.[0-9]{3}  [a-zA-Z/]+\\.md:[0-9]+\n"));
}

TEST_F(Search, NamesAFileThatItCannotUse) {
  Write("good.txt", kText);
  ExpectFailure({"good.txt", "missing.txt"}, "missing.txt: No such file");
  fs::create_directory(folder_ / "drafts");
  ExpectFailure({"drafts"}, "drafts: Is a directory");
  ExpectFailure({"good.txt", Write("empty.txt", "")}, "empty.txt is empty");
  ExpectFailure({Write("marks.txt", "...\n\n")}, "marks.txt has no words");
  ExpectFailure({Write("latin1.txt", "Menu\ncaf\xe9 noir\n")}, "latin1.txt:2 is not UTF-8");
}

TEST_F(Search, ExplainsBadOptions) {
  Write("notes.txt", kText);
  ExpectFailure({"--place=tpu:0", "notes.txt"}, "tpu");
  ExpectFailure({"--place=sim:99", "notes.txt"}, "sim:99");
  ExpectFailure({"--top=0", "notes.txt"}, "--top must be at least 1");
  ExpectFailure({"--query=zebra", "notes.txt"}, "no word of the query 'zebra'");
  EXPECT_THAT(Matches({"--help"}), HasSubstr("Usage: search"));
}

TEST_F(Search, UploadsTheTableTheWordsAndEachLevelOnce) {
  const Corpus corpus({Write("notes.txt", kText)});
  EXPECT_EQ(corpus.Words().lod(), LoD::FromLengths({{2, 2, 1}, {5, 4, 6, 7, 7}}));
  const TransferCounts before = CountTransfers();
  const SearchIndex index(Context("sim:0"), corpus);
  EXPECT_EQ(CountTransfers().uploads - before.uploads, 4);
  EXPECT_EQ(CountTransfers().downloads, before.downloads);
}

TEST(RealText, LongSentencesFindTheirOwnParagraph) {
  const char* data = std::getenv("LODEN_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "LODEN_TEST_DATA is not set, so there is no text to search";
  const fs::path path = fs::path(data) / "text/paragraphs.txt";
  const Corpus corpus({path});
  const SearchIndex on_cpu(Context("cpu"), corpus);
  const SearchIndex on_sim(Context("sim:0"), corpus);

  int queries = 0;
  int hits = 0;
  size_t paragraph = 0;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.empty()) ++paragraph;
    std::istringstream words(line);
    if (std::distance(std::istream_iterator<std::string>(words), {}) < 8) continue;
    const SearchIndex::Match best = on_cpu.Search(corpus.Query(line), 1)[0];
    const SearchIndex::Match best_on_sim = on_sim.Search(corpus.Query(line), 1)[0];
    EXPECT_EQ(best_on_sim.paragraph, best.paragraph) << line;
    EXPECT_NEAR(best_on_sim.similarity, best.similarity, 1e-5) << line;
    ++queries;
    hits += best.paragraph == paragraph ? 1 : 0;
  }
  std::cout << hits << " of " << queries << " sentences rank their own paragraph first\n";
  EXPECT_GT(queries, 0);
  EXPECT_GE(hits, 0.99 * queries);
}

}  // namespace
}  // namespace loden::test

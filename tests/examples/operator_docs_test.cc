// docs/writing-an-operator.md is cut from the example that tools/examples/operator builds and
// tests.

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <string>

namespace {

std::string TextOf(const std::string& path) {
  std::ifstream file(path);
  EXPECT_TRUE(file.is_open()) << path;
  return {std::istreambuf_iterator<char>(file), {}};
}

// A comment before a block names its file.
TEST(OperatorDocs, EachBlockIsInItsFile) {
  const std::string page = TextOf("docs/writing-an-operator.md");
  int blocks = 0;
  for (size_t at = page.find("<!-- "); at != std::string::npos;
       at = page.find("<!-- ", at), ++blocks) {
    const std::string path = page.substr(at + 5, page.find(" -->", at) - at - 5);
    const size_t first = page.find('\n', page.find("```", at)) + 1;
    at = page.find("```", first);
    EXPECT_THAT(TextOf(path), testing::HasSubstr(page.substr(first, at - first))) << path;
  }
  EXPECT_GE(blocks, 6);
}

TEST(OperatorDocs, TheOperatorsAreShort) {
  EXPECT_LE(std::ranges::count(TextOf("tools/examples/operator/swish.cc"), '\n'), 25);
  EXPECT_LE(std::ranges::count(TextOf("tools/examples/operator/rms_norm.cc"), '\n'), 60);
}

}  // namespace

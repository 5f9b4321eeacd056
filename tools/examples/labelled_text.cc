#include "loden/tools/examples/labelled_text.h"

#include <algorithm>
#include <map>
#include <random>
#include <unordered_map>

#include "loden/tools/examples/tab_separated.h"
#include "loden/tools/examples/text.h"

namespace loden::examples {
namespace {

struct Example {
  int64_t line;
  size_t hash = 0;  // Of its words' spellings.
  std::vector<int64_t> words = {};
  int64_t label = 0;
};

struct Label {
  std::string spelling;
  std::vector<Example> examples = {};
};

size_t LineCount(const Label& label) { return label.examples.size(); }

using Vocabulary = std::unordered_map<std::string, int64_t>;

void RequireLabelAndText(const std::string& file, const Row& row) {
  const std::vector<std::string>& cells = row.cells;
  LODEN_REQUIRE(cells.size() > 1, kInvalidArgument, file, ':', row.line,
                " needs a label, a tab and a text, but has only '", Printable(cells[0]), "'");
  LODEN_REQUIRE(!cells[0].empty(), kInvalidArgument, file, ':', row.line,
                " has no label before its first tab");
  LODEN_REQUIRE(cells.size() == 2, kInvalidArgument, file, ':', row.line, " has ", cells.size(),
                " columns, ending in '", Printable(cells.back()),
                "': keep only a label and a text, and quote a text that has a tab");
}

Example ToExample(const Row& row, Vocabulary& vocabulary) {
  Example example{row.line};
  const auto add = [&](const std::string& word) {
    example.words.push_back(vocabulary.try_emplace(word, std::ssize(vocabulary)).first->second);
    example.hash = example.hash * 31 + std::hash<std::string>()(word);
  };
  ScanLine(row.cells[1], add, [] {});
  return example;
}

// In the order of their folded spellings.
std::vector<Label> ReadLabels(const std::string& file, LabelledText& text) {
  std::map<std::string, Label> by_spelling;
  Vocabulary vocabulary;
  const Label* first = nullptr;
  ReadRows(file, [&](const Row& row) {
    RequireLabelAndText(file, row);
    Label& label = by_spelling.try_emplace(Fold(row.cells[0]), Label{row.cells[0]}).first->second;
    label.examples.push_back(ToExample(row, vocabulary));
    if (first == nullptr) first = &label;
  });
  LODEN_REQUIRE(first != nullptr, kInvalidArgument, file, " is empty");
  LODEN_REQUIRE(!vocabulary.empty(), kInvalidArgument, file, " has no words after its labels");
  text.distinct_words = std::ssize(vocabulary);
  if (LineCount(*first) == 1) {
    text.warnings.push_back(StrCat("leaving out line ", first->examples[0].line,
                                   " as a header, since no other line has its label"));
    by_spelling.erase(Fold(first->spelling));
  }
  std::vector<Label> labels;
  labels.reserve(by_spelling.size());
  for (auto& [folded, label] : by_spelling) labels.push_back(std::move(label));
  return labels;
}

size_t HeldOutCount(const Label& label) { return (LineCount(label) + 2) / 5; }

// The commonest label comes first.
void RequireEnoughLines(const std::string& file, const std::vector<Label>& labels) {
  size_t lines = 0;
  for (const Label& label : labels) lines += LineCount(label);
  LODEN_REQUIRE(labels.size() < 5 || 2 * labels.size() <= lines, kInvalidArgument, file, " has ",
                labels.size(), " different labels in ", lines, " lines, such as '",
                Printable(labels.back().spelling), "': the label must come before the text");
  LODEN_REQUIRE(lines > 0 && HeldOutCount(labels[0]) > 0, kInvalidArgument, file,
                " has too few lines to hold any out: some label must have 3");
  LODEN_REQUIRE(labels.size() > 1, kInvalidArgument, file, " has only the label '",
                Printable(labels[0].spelling), "': there must be two to tell apart");
}

void WarnOfLoneLabels(const std::vector<Label>& labels, LabelledText& text) {
  const auto lone = std::ranges::find(labels, size_t{1}, LineCount);
  if (lone == labels.end()) return;
  const int64_t others = labels.end() - lone - 1;
  text.warnings.push_back(StrCat("only line ", lone->examples[0].line, " has the label '",
                                 Printable(lone->spelling), "': is it misspelt?",
                                 others > 0 ? StrCat(" (", others, " more like it)") : ""));
}

Batch ToBatch(const std::vector<Example>& examples) {
  std::vector<int64_t> words;
  std::vector<int64_t> labels;
  LoD::Level offsets = {0};
  for (const Example& example : examples) {
    words.insert(words.end(), example.words.begin(), example.words.end());
    labels.push_back(example.label);
    offsets.push_back(std::ssize(words));
  }
  return {{FromVector(words), LoD::FromOffsets({offsets})}, FromVector(labels)};
}

}  // namespace

LabelledText ReadLabelledText(const std::filesystem::path& path) {
  LabelledText text;
  std::vector<Label> labels = ReadLabels(path, text);
  std::ranges::stable_sort(labels, std::greater(), LineCount);
  RequireEnoughLines(path, labels);
  WarnOfLoneLabels(labels, text);

  std::vector<Example> training;
  std::vector<Example> held_out;
  for (Label& label : labels) {
    // This order is as good as random, and keeps copies of a line together, so few straddle the
    // cut.
    std::ranges::sort(label.examples, {}, &Example::hash);
    const size_t cut = held_out.size() + HeldOutCount(label);
    for (Example& example : label.examples) {
      example.label = std::ssize(text.labels);
      (held_out.size() < cut ? held_out : training).push_back(std::move(example));
    }
    text.labels.push_back(label.spelling);
  }
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs should repeat.
  std::ranges::shuffle(training, random);
  text.training = ToBatch(training);
  text.held_out = ToBatch(held_out);
  return text;
}

}  // namespace loden::examples

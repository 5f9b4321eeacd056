#include "loden/tools/examples/corpus.h"

#include <cmath>

#include "loden/tools/examples/text.h"

namespace loden::examples {

Corpus::Corpus(const std::vector<std::filesystem::path>& files) {
  for (const auto& path : files) Add(files_.emplace_back(File{path, ReadTextFile(path)}));
}

void Corpus::Add(const File& file) {
  const size_t words_before = words_.size();
  Paragraph paragraph{&file, 1, {}};
  std::string_view rest = file.text;
  for (int64_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = TakeLine(rest);
    const Line kind =
        ScanLine(line, [&](const std::string& word) { AddWord(word); }, [&] { EndSentence(); });
    if (kind == Line::kNotUtf8) RequireUtf8(line, file.name, number);
    if (kind == Line::kBlank) {
      EndParagraph(paragraph);
      paragraph = {&file, number + 1, {}};
    } else {
      paragraph.text = {paragraph.text.empty() ? line.begin() : paragraph.text.begin(), line.end()};
    }
  }
  EndParagraph(paragraph);
  LODEN_REQUIRE(words_.size() > words_before, kInvalidArgument, file.name,
                file.text.empty() ? " is empty" : " has no words");
}

void Corpus::AddWord(const std::string& spelling) {
  Word& word = vocabulary_.try_emplace(spelling, Word{std::ssize(vocabulary_)}).first->second;
  if (word.last_paragraph != std::ssize(paragraphs_)) ++word.paragraphs;
  word.last_paragraph = std::ssize(paragraphs_);
  words_.push_back(word.number);
}

void Corpus::EndSentence() {
  if (word_count() > sentence_offsets_.back()) sentence_offsets_.push_back(word_count());
}

void Corpus::EndParagraph(const Paragraph& paragraph) {
  EndSentence();
  const int64_t sentences = std::ssize(sentence_offsets_) - 1;
  if (sentences == paragraph_offsets_.back()) return;
  paragraph_offsets_.push_back(sentences);
  paragraphs_.push_back(paragraph);
}

LoDTensor Corpus::Words() const {
  return {FromVector(words_), LoD::FromOffsets({paragraph_offsets_, sentence_offsets_})};
}

LoDTensor Corpus::Query(std::string_view text) const {
  std::vector<int64_t> known;
  const auto look_up = [&](const std::string& spelling) {
    if (const auto word = vocabulary_.find(spelling); word != vocabulary_.end())
      known.push_back(word->second.number);
  };
  LODEN_REQUIRE(ScanLine(text, look_up, [] {}) != Line::kNotUtf8, kInvalidArgument,
                "the query is not UTF-8 text");
  LODEN_REQUIRE(!known.empty(), kNotFound, "no word of the query '", text, "' is in the text");
  return {FromVector(known), LoD::FromLengths({{1}, {std::ssize(known)}})};
}

std::vector<float> Corpus::Rarities() const {
  std::vector<float> rarities(vocabulary_.size());
  for (const auto& [spelling, word] : vocabulary_) {
    rarities[word.number] =
        std::log(static_cast<float>(paragraphs_.size() + 1) / static_cast<float>(word.paragraphs));
  }
  return rarities;
}

std::string Corpus::Location(size_t paragraph) const {
  return StrCat(paragraphs_[paragraph].file->name, ':', paragraphs_[paragraph].line);
}

std::string Corpus::Excerpt(size_t paragraph) const {
  constexpr size_t kMaxCharacters = 2000;
  std::string excerpt;
  size_t characters = 0;
  for (std::string_view rest = paragraphs_[paragraph].text; !rest.empty(); excerpt += '\n') {
    excerpt += "    ";
    for (const char byte : TakeLine(rest)) {
      const bool starts_character = (byte & 0xc0) != 0x80;
      if (starts_character && ++characters > kMaxCharacters) return excerpt + "...\n";
      excerpt += byte;
    }
  }
  return excerpt;
}

}  // namespace loden::examples

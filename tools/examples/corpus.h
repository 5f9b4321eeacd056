#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "loden/loden.h"

namespace loden::examples {

// UTF-8 text as paragraphs (split by blank lines) of sentences of numbered words. Case, and
// Unicode's different spellings of one character, make no difference to a word.
class Corpus {
 public:
  // Throws an Error that names a file that is unreadable, is not UTF-8 or has no words.
  explicit Corpus(const std::vector<std::filesystem::path>& files);
  Corpus(const Corpus&) = delete;
  Corpus& operator=(const Corpus&) = delete;

  // Word numbers, with a LoD of paragraphs > sentences > words.
  LoDTensor Words() const;
  // The same for one sentence, less the words that the corpus lacks. Throws if that leaves none.
  LoDTensor Query(std::string_view text) const;
  // For each word number: more, the fewer paragraphs have that word.
  std::vector<float> Rarities() const;

  int64_t word_count() const { return std::ssize(words_); }
  // "file:line".
  std::string Location(size_t paragraph) const;
  // Its lines, indented, and cut short if they are many.
  std::string Excerpt(size_t paragraph) const;

 private:
  struct File {
    std::string name;
    std::string text;
  };
  struct Paragraph {
    const File* file;
    int64_t line;
    std::string_view text;
  };
  struct Word {
    int64_t number;
    int64_t paragraphs = 0;
    int64_t last_paragraph = -1;
  };

  void Add(const File& file);
  void AddWord(const std::string& spelling);
  void EndSentence();
  void EndParagraph(const Paragraph& paragraph);

  std::deque<File> files_;
  std::vector<Paragraph> paragraphs_;
  std::unordered_map<std::string, Word> vocabulary_;
  std::vector<int64_t> words_;
  LoD::Level sentence_offsets_ = {0};
  LoD::Level paragraph_offsets_ = {0};
};

}  // namespace loden::examples

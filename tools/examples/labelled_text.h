#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "loden/tools/examples/classifier.h"

namespace loden::examples {

// A file of `label<TAB>text` lines as numbers, on the CPU. Case makes no difference to a label or a
// word, and the order of the file's lines makes none to which are held out, or to their order here.
struct LabelledText {
  std::vector<std::string> labels;  // As the file first spells them. The commonest comes first.
  int64_t distinct_words = 0;
  Batch training;                     // Shuffled.
  Batch held_out;                     // A fifth of each label's lines.
  std::vector<std::string> warnings;  // Of a line taken for a header, and of likely misspellings.
};

// Throws an Error that names the file, the cause and any malformed line.
LabelledText ReadLabelledText(const std::filesystem::path& path);

}  // namespace loden::examples

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "loden/core/function_ref.h"

namespace loden::examples {

// Throws an Error that names the file and the cause. Drops a byte-order mark.
std::string ReadTextFile(const std::filesystem::path& path);

// Removes the first line from `text` and returns it, without its LF, CR LF or CR.
std::string_view TakeLine(std::string_view& text);

enum class Line : uint8_t { kBlank, kText, kNotUtf8 };

// Reports a line's words, case-folded, and the ends of its sentences. Each ideograph is a word.
Line ScanLine(std::string_view line, FunctionRef<void(const std::string&)> on_word,
              FunctionRef<void()> on_sentence_end);

}  // namespace loden::examples

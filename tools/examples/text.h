#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "loden/core/function_ref.h"

namespace loden::examples {

// As UTF-8, unless a byte-order mark names another encoding. Throws an Error that names the file
// and the cause.
std::string ReadTextFile(const std::filesystem::path& path);

// Removes the first line from `text` and returns it, without its LF, CR LF or CR.
std::string_view TakeLine(std::string_view& text);

// Throws an Error that names the file and the line.
void RequireUtf8(std::string_view line, std::string_view file, int64_t number);

// One spelling for all that differ only in case, or in how Unicode writes a character.
std::string Fold(std::string_view text);

// Without the white space at either end.
std::string_view Trim(std::string_view text);

// Its start, with any character that a terminal would obey written as an escape.
std::string Printable(std::string_view text);

enum class Line : uint8_t { kBlank, kText, kNotUtf8 };

// Reports a line's words, case-folded, and the ends of its sentences. Each ideograph is a word.
Line ScanLine(std::string_view line, FunctionRef<void(const std::string&)> on_word,
              FunctionRef<void()> on_sentence_end);

}  // namespace loden::examples

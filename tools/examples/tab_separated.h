#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "loden/core/function_ref.h"

namespace loden::examples {

struct Row {
  int64_t line;                    // Where it starts.
  std::vector<std::string> cells;  // Trimmed, and without the empty ones at the end.
};

// Reports each row that is not blank. It takes a spreadsheet's quoting, with tabs and line breaks
// inside, and leaves alone the quotation marks of a file that has none.
void ReadRows(const std::filesystem::path& path, FunctionRef<void(const Row&)> on_row);

}  // namespace loden::examples

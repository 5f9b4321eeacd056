#include "loden/tools/examples/tab_separated.h"

#include <optional>
#include <string_view>

#include "loden/tools/examples/text.h"

namespace loden::examples {
namespace {

// Where reading has got to.
struct Cursor {
  bool NextLine() {
    if (rest.empty()) return false;
    line = TakeLine(rest);
    RequireUtf8(line, file, ++number);
    return true;
  }

  std::string_view file;
  std::string_view rest;
  std::string_view line = {};  // What is left of it.
  int64_t number = 0;
};

// Takes the cell only if quotes enclose all of it. Prose may open a quotation and never close it,
// so a cell does not run on into a line with a tab before its next quote: that is the next row.
std::optional<std::string> TakeQuotedCell(Cursor& cursor) {
  if (!cursor.line.starts_with('"')) return std::nullopt;
  Cursor at = cursor;
  at.line.remove_prefix(1);
  for (std::string cell;;) {
    const size_t quote = at.line.find('"');
    const std::string_view part = at.line.substr(0, quote);
    if (at.number > cursor.number && part.contains('\t')) return std::nullopt;
    cell += part;
    if (quote == std::string_view::npos) {
      if (!at.NextLine()) return std::nullopt;
      cell += '\n';
      continue;
    }
    at.line.remove_prefix(quote + 1);
    if (at.line.empty() || at.line.starts_with('\t')) {
      cursor = at;
      return cell;
    }
    if (!at.line.starts_with('"')) return std::nullopt;
    cell += '"';
    at.line.remove_prefix(1);
  }
}

std::string TakeCell(Cursor& cursor) {
  if (const auto quoted = TakeQuotedCell(cursor)) return std::string(Trim(*quoted));
  const std::string_view cell = cursor.line.substr(0, cursor.line.find('\t'));
  cursor.line.remove_prefix(cell.size());
  return std::string(Trim(cell));
}

}  // namespace

void ReadRows(const std::filesystem::path& path, FunctionRef<void(const Row&)> on_row) {
  const std::string text = ReadTextFile(path);
  for (Cursor cursor{path.native(), text}; cursor.NextLine();) {
    Row row{cursor.number, {TakeCell(cursor)}};
    while (!cursor.line.empty()) {
      cursor.line.remove_prefix(1);
      row.cells.push_back(TakeCell(cursor));
    }
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty()) on_row(row);
  }
}

}  // namespace loden::examples

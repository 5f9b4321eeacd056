#include "loden/tools/examples/text.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <format>
#include <fstream>
#include <utility>

#include "loden/core/error.h"

namespace loden::examples {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 30;

// Moves `next` past a character and returns it, or a negative number for a bad byte.
UChar32 TakeCharacter(std::string_view text, size_t& next) {
  UChar32 c = 0;
  U8_NEXT(text.data(), next, text.size(), c);  // NOLINT(bugprone-inc-dec-in-conditions)
  return c == 0 ? -1 : c;  // A NUL means UTF-16 with no mark, or no text at all.
}

}  // namespace

std::string ReadTextFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (char chunk[1 << 16]; file.read(chunk, sizeof(chunk)).gcount() > 0;) {
    text.append(chunk, file.gcount());
    LODEN_REQUIRE(text.size() <= kMaxFileBytes, kOutOfRange, path.string(),
                  " is above the limit of 1 GiB a file");
  }
  LODEN_REQUIRE(file.eof(), kNotFound, "cannot read ", path.string(), ": ", std::strerror(errno));

  UErrorCode status = U_ZERO_ERROR;
  int32_t mark = 0;
  const char* encoding =
      ucnv_detectUnicodeSignature(text.data(), static_cast<int32_t>(text.size()), &mark, &status);
  text.erase(0, mark);
  if (encoding == nullptr || std::string_view(encoding) == "UTF-8") return text;
  std::string utf8;
  icu::UnicodeString(text.data(), static_cast<int32_t>(text.size()), encoding).toUTF8String(utf8);
  return utf8;
}

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line(
      text.begin(), std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

void RequireUtf8(std::string_view line, std::string_view file, int64_t number) {
  for (size_t next = 0; next < line.size();) {
    const UChar32 c = TakeCharacter(line, next);
    LODEN_REQUIRE(c > 0, kInvalidArgument, file, ':', number,
                  " is not UTF-8 text: save the file as UTF-8");
  }
}

std::string Fold(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  std::string folded;
  icu::StringByteSink sink(&folded);
  const icu::Normalizer2* folder = icu::Normalizer2::getNFKCCasefoldInstance(status);
  if (U_SUCCESS(status)) folder->normalizeUTF8(0, text, sink, nullptr, status);
  LODEN_REQUIRE(U_SUCCESS(status), kFailedPrecondition, "ICU failed with ", u_errorName(status));
  return folded;
}

std::string_view Trim(std::string_view text) {
  size_t begin = text.size();
  size_t end = 0;
  for (size_t next = 0; next < text.size();) {
    const size_t start = next;
    if (u_isUWhiteSpace(TakeCharacter(text, next))) continue;
    begin = std::min(begin, start);
    end = next;
  }
  return begin < end ? text.substr(begin, end - begin) : std::string_view();
}

std::string Printable(std::string_view text) {
  constexpr int kMaxCharacters = 60;
  std::string shown;
  size_t next = 0;
  for (int i = 0; i < kMaxCharacters && next < text.size(); ++i) {
    const size_t start = next;
    const UChar32 c = TakeCharacter(text, next);
    if (u_isISOControl(c) || u_hasBinaryProperty(c, UCHAR_BIDI_CONTROL)) {
      shown += std::format("\\u{:04x}", c);
    } else {
      shown += text.substr(start, next - start);
    }
  }
  return next < text.size() ? shown + "..." : shown;
}

Line ScanLine(std::string_view line, FunctionRef<void(const std::string&)> on_word,
              FunctionRef<void()> on_sentence_end) {
  const std::string text = Fold(line) + ' ';
  Line kind = Line::kBlank;
  std::string word;
  bool after_stop = false;
  for (size_t next = 0; next < text.size();) {
    const size_t start = next;
    const UChar32 c = TakeCharacter(text, next);
    if (c < 0) return Line::kNotUtf8;
    const bool in_word = (U_GET_GC_MASK(c) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK)) != 0;
    const bool stands_alone = c > 0x7f && u_hasBinaryProperty(c, UCHAR_IDEOGRAPHIC);
    if ((!in_word || stands_alone) && !word.empty()) on_word(std::exchange(word, {}));
    // The stop in "3.14" ends no sentence.
    if (after_stop && (!in_word || stands_alone)) on_sentence_end();
    if (in_word) word.append(text, start, next - start);
    if (stands_alone) on_word(std::exchange(word, {}));
    after_stop = !in_word && c != ' ' && u_hasBinaryProperty(c, UCHAR_S_TERM);
    if (kind == Line::kBlank && !u_isUWhiteSpace(c)) kind = Line::kText;
  }
  return kind;
}

}  // namespace loden::examples

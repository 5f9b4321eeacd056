#include "loden/framework/io/internal/errors.h"

#include <cerrno>
#include <cstdint>
#include <system_error>

#include "loden/core/queued_error.h"

namespace loden::io {
namespace {

// How many bytes the first character takes, or zero if they are not UTF-8.
size_t CharacterLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  const uint32_t lowest = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code < lowest || code > 0x10ffff || surrogate ? 0 : length;
}

bool IsControl(std::string_view character) {
  const auto lead = static_cast<uint8_t>(character[0]);
  return lead < 0x20 || lead == 0x7f || (lead == 0xc2 && static_cast<uint8_t>(character[1]) < 0xa0);
}

void AppendEscape(char byte, std::string& out) {
  constexpr std::string_view kNamed = "\t\n\r\\";
  constexpr std::string_view kDigits = "0123456789abcdef";
  if (const size_t named = kNamed.find(byte); named != std::string_view::npos) {
    out += {'\\', "tnr\\"[named]};
  } else {
    out += {'\\', 'x', kDigits[(byte >> 4) & 15], kDigits[byte & 15]};
  }
}

}  // namespace

std::string Escaped(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    const std::string_view character = text.substr(0, length == 0 ? 1 : length);
    if (length == 0 || IsControl(character) || character == "\\") {
      for (const char byte : character) AppendEscape(byte, out);
    } else {
      out += character;
    }
    text.remove_prefix(character.size());
  }
  return out;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 200;
  return "'" + Escaped(text.substr(0, kLongest)) + (text.size() > kLongest ? "...'" : "'");
}

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

void ThrowSystemError(std::string_view action) {
  const int error = errno;
  Throw(error == ENOENT ? ErrorCode::kNotFound : ErrorCode::kFailedPrecondition, "cannot ", action,
        ": ", std::generic_category().message(error));
}

void RethrowAbout(std::string_view subject) {
  try {
    throw;
  } catch (const QueuedError&) {
    throw;  // It is about earlier work, and not the file.
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(StrCat(subject, ": ", error.what()));
  } catch (const Error& error) {
    throw Error(error.code(), StrCat(subject, ": ", error.what()));
  }
}

}  // namespace loden::io

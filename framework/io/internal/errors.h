#pragma once

#include <string>
#include <string_view>

#include "loden/core/error.h"

namespace loden::io {

// With backslashes, control characters and bytes that are not UTF-8 escaped as in C.
std::string Escaped(std::string_view text);
// Escaped, in quotes, and shortened if long: for text that a file supplies.
std::string Quoted(std::string_view text);
bool IsUtf8(std::string_view text);

// "cannot `action`: " and errno's text.
[[noreturn]] void ThrowSystemError(std::string_view action);

// Inside a catch block: throws the same Error with `subject` and a colon before its message.
[[noreturn]] void RethrowAbout(std::string_view subject);

// Returns `call()`, whose errors then name the file.
template <typename Call>
auto AboutFile(std::string_view file, const Call& call) {
  try {
    return call();
  } catch (const Error&) {
    RethrowAbout(file);
  }
}

template <typename Call>
auto AboutTensor(std::string_view name, const Call& call) {
  try {
    return call();
  } catch (const Error&) {
    RethrowAbout("tensor " + Quoted(name));
  }
}

}  // namespace loden::io

#include "loden/tests/kit/process.h"

#include <sys/wait.h>

#include <array>
#include <cstdio>

#include "loden/core/error.h"

namespace loden::test {
namespace {

std::string Quoted(const std::string& word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "' ";
}

}  // namespace

Outcome RunProgram(const std::vector<std::string>& words) {
  std::string command;
  for (const std::string& word : words) command += Quoted(word);
  // NOLINTNEXTLINE(bugprone-command-processor): every word is quoted.
  FILE* pipe = popen((command + "2>&1").c_str(), "r");
  LODEN_REQUIRE(pipe != nullptr, kFailedPrecondition, "cannot start ", command);
  std::string output;
  std::array<char, 1 << 16> chunk{};
  while (std::feof(pipe) == 0 && std::ferror(pipe) == 0) {
    output.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), pipe));
  }
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), output};
}

}  // namespace loden::test

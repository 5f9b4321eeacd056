#pragma once

#include <string>
#include <vector>

namespace loden::test {

struct Outcome {
  int exit_code;       // As a shell reports it.
  std::string output;  // Standard output and error together.
};

// Runs a program to its end. To set variables for it, start with "env".
Outcome RunProgram(const std::vector<std::string>& words);

}  // namespace loden::test

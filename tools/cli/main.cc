#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "loden/tools/cli/commands.h"

int main(int argc, char** argv) {
  // `bazel run` starts programs elsewhere; paths should mean what they did in the user's shell.
  const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
  if (folder != nullptr && chdir(folder) != 0) {
    std::cerr << "loden: cannot enter " << folder << '\n';
    return 1;
  }
  std::ios::sync_with_stdio(false);
  return loden::cli::Run(std::vector<std::string>(argv + 1, argv + argc),
                         {std::cin, std::cout, std::cerr, isatty(STDERR_FILENO) == 1});
}

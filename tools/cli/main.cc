#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "loden/tools/cli/commands.h"

int main(int argc, char** argv) {
  // `bazel run` starts programs elsewhere; paths should mean what they did in the user's shell.
  // A script that it started passes the variable on, from wherever that script has gone.
  const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
  std::error_code ignored;
  if (folder != nullptr &&
      std::filesystem::current_path(ignored).string().contains("/loden.runfiles/") &&
      chdir(folder) != 0) {
    std::cerr << "loden: cannot enter " << folder << '\n';
    return 1;
  }
  std::ios::sync_with_stdio(false);
  return loden::cli::Run(std::vector<std::string>(argv + 1, argv + argc),
                         {std::cin, std::cout, std::cerr, isatty(STDERR_FILENO) == 1});
}

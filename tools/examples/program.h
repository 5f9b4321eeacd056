#pragma once

#include <gflags/gflags.h>

#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string_view>
#include <vector>

DECLARE_bool(help);

namespace loden::examples {

// Parses the flags, hands the other arguments to `run`, and returns the exit status.
inline int Main(std::string_view name, std::string_view usage, int argc, char** argv,
                void (*run)(const std::vector<std::filesystem::path>&)) try {
  // `bazel run` starts programs elsewhere; paths should mean what they did in the user's shell.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY"))
    std::filesystem::current_path(folder);
  gflags::ParseCommandLineNonHelpFlags(&argc, &argv, /*remove_flags=*/true);
  if (FLAGS_help) {
    std::cout << usage;
  } else {
    run({argv + 1, argv + argc});
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << name << ": " << error.what() << '\n';
  return 1;
}

}  // namespace loden::examples

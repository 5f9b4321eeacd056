#pragma once

#include <array>
#include <string>
#include <vector>

#include "loden/tests/kit/process.h"

namespace loden::test {

// Runs a program under //tools/mpi:mpirun, as root too. A job that is stuck gets ended.
inline Outcome RunRanks(int count, const std::vector<std::string>& program) {
  // Bazel's reports are for this program to write, not for each rank.
  std::vector<std::string> words = {"env", "-uXML_OUTPUT_FILE", "-uTEST_PREMATURE_EXIT_FILE"};
  words.append_range(std::array{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"});
  words.emplace_back("HOME=/nonexistent");   // Open MPI wants one, to look for settings in.
  words.emplace_back("OMPI_MCA_smsc=^cma");  // Containers often forbid reading another process.
  words.append_range(std::array{"tools/mpi/mpirun", "--timeout", "280", "-n"});
  words.push_back(std::to_string(count));
  words.append_range(program);
  return RunProgram(words);
}

}  // namespace loden::test

// A kernel that spills registers still gives right answers, so this reads what each one uses.

#include <gmock/gmock.h>

#include <cstdlib>
#include <map>
#include <sstream>
#include <string>

#include "loden/tests/kit/process.h"

namespace loden::test {
namespace {

// Bytes of local memory for each thread, by the kernel's mangled name.
std::map<std::string, int> StackBytes(const char* cuobjdump, const std::string& library) {
  const Outcome listing = RunProgram({cuobjdump, "--dump-resource-usage", library});
  EXPECT_EQ(listing.exit_code, 0) << listing.output;
  std::map<std::string, int> bytes;
  std::istringstream words(listing.output);
  for (std::string word, kernel; words >> word;) {
    if (word == "Function") words >> kernel;
    if (word.starts_with("STACK:")) bytes[kernel] += std::stoi(word.substr(word.find(':') + 1));
  }
  return bytes;
}

TEST(GpuCode, ThePatternsKeepEverythingInRegisters) {
  const char* cuobjdump = std::getenv("LODEN_CUOBJDUMP");
  if (cuobjdump == nullptr) GTEST_SKIP() << "the CUDA plugins were not built";
  auto kernels = StackBytes(cuobjdump, "libloden_kernels_cuda.so");
  kernels.merge(StackBytes(cuobjdump, "libloden_cuda.so"));
  for (const char* pattern :
       {"MapThread", "MoveThread", "TotalColumns", "TotalElements", "ScanWarp", "EachRowTeam",
        "EachSequenceColumn", "GenerateThread", "SelectIn"}) {
    int found = 0;
    for (const auto& [name, bytes] : kernels) {
      // CUDA's sine and cosine keep an array for huge arguments.
      if (!name.contains(pattern) || name.contains("SinOf") || name.contains("CosOf")) continue;
      ++found;
      EXPECT_EQ(bytes, 0) << name;
    }
    EXPECT_GT(found, 0) << pattern;
  }
}

}  // namespace
}  // namespace loden::test

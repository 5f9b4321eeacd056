#include <dlfcn.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>

#include "loden/core/plugin.h"
#include "loden/framework/operators/operator.h"
#include "object_code.h"

namespace loden::test {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ContainsRegex;
using testing::Not;

// Lowest first.
constexpr std::array<std::string_view, 4> kLayers = {"core", "memory", "framework", "kernels"};

// Loden's own files by their path in the checkout, and the others as "<name>".
std::vector<std::string> IncludesOf(const fs::path& source) {
  std::ifstream file(source);
  EXPECT_TRUE(file.is_open()) << source;
  std::vector<std::string> includes;
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("#include ")) continue;
    const size_t first = line.find_first_of("\"<") + 1;
    if (first == 0) continue;
    const std::string name = line.substr(first, line.find_first_of("\">", first) - first);
    includes.push_back(name.starts_with("loden/") ? name.substr(name.find('/') + 1)
                                                  : '<' + name + '>');
  }
  return includes;
}

TEST(Layers, IncludesPointOneWay) {
  for (const auto* layer = kLayers.begin(); layer != kLayers.end(); ++layer) {
    int own_includes = 0;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(*layer)) {
      const fs::path& source = entry.path();
      if (source.extension() != ".h" && source.extension() != ".cc") continue;
      for (const std::string& include : IncludesOf(source)) {
        EXPECT_THAT(include, Not(testing::HasSubstr(".."))) << source;
        if (include.starts_with('<')) continue;
        ++own_includes;
        EXPECT_THAT(std::span(kLayers.begin(), layer + 1),
                    Contains(include.substr(0, include.find('/'))))
            << source << " includes " << include;
      }
    }
    EXPECT_GT(own_includes, 10) << *layer;
  }
}

void Follow(const std::string& header, std::set<std::string>& reached) {
  if (!reached.insert(header).second || header.starts_with('<')) return;
  for (const std::string& include : IncludesOf(header)) Follow(include, reached);
}

TEST(Layers, TheUmbrellaHeaderNeedsOnlyTheStandardLibrary) {
  std::set<std::string> reached;
  Follow("kernels/loden.h", reached);
  EXPECT_THAT(reached, Contains("core/error.h"));
  // Any other library's headers have a folder or an extension.
  EXPECT_THAT(reached, Not(Contains(ContainsRegex("^<.*[./]"))));
}

TEST(Layers, OnlyThePluginsNeedCuda) {
  EXPECT_THAT(NeededLibraries("libloden_kernels.so"), Contains("libloden.so"));
  EXPECT_THAT(NeededLibraries("libloden.so"), Not(Contains(ContainsRegex("loden|dnnl"))));
  for (const char* library : {"libloden.so", "libloden_kernels.so"}) {
    EXPECT_THAT(NeededLibraries(library), Not(Contains(ContainsRegex("cuda|cublas|nccl|libnv"))));
  }
}

TEST(Layers, TheCudaPluginsLoadWithOrWithoutADriver) {
#ifndef LODEN_HAS_CUDA_PLUGIN
  GTEST_SKIP() << "no CUDA toolkit was found, so the plugins were not built";
#endif
  LoadPlugin("./libloden_kernels.so");
  LoadPluginsForBackend("cuda");
  if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) {
    EXPECT_THAT(Place::AllOf("cuda"), testing::IsEmpty());
  }
  EXPECT_THAT(Operator::Names(), testing::IsSupersetOf({"copy", "sequence_pool"}));
  for (const std::string& name : Operator::Names()) {
    EXPECT_EQ(KernelRegistry().Keys(name + "/cuda/").size(),
              KernelRegistry().Keys(name + "/cpu/").size())
        << name;
  }
}

}  // namespace
}  // namespace loden::test

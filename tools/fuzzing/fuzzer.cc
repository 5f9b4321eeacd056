// libFuzzer's entry points for one file parser. tools/fuzz builds it and runs it in a folder of its
// own, with LODEN_FUZZ set to the format's name.

#include <gflags/gflags.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <iostream>
#include <sstream>

#include "loden/tests/framework/io/samples.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace loden::test {
namespace {

FileFormat Target() {
  static const FileFormat target = [] {
    const char* name = std::getenv("LODEN_FUZZ");
    for (const FileFormat format : kWritableFormats) {
      if (name != nullptr && NameOf(format) == name) return format;
    }
    return FileFormat::kShardIndex;
  }();
  return target;
}

void WriteSeeds() {
  const FileFormat format = Target();
  if (format == FileFormat::kShardIndex) {
    WriteFile("1", Saved(SampleTensors(FileFormat::kSafetensors)));
    WriteFile("2", Saved({{"g", RandomBits({2}, DataType::kInt8)}}, {.metadata = {{"k", "v"}}}));
    WriteFile("corpus/index", R"({"metadata": {"total_size": 9}, "weight_map": )"
                              R"({"a": "1", "e": "./1", "e.lod.0": "1", "f": "1", "g": "2"}})");
    return;
  }
  const std::vector<NamedTensor> tensors = SampleTensors(format);
  const bool zip = format == FileFormat::kNpz;
  WriteFile("corpus/all", Saved(tensors, {.format = format}));
  for (const NamedTensor& tensor : tensors) {
    WriteFile("corpus/" + tensor.name, Saved({tensor}, {.format = format, .compress = zip}));
  }
}

void Parse(const std::string& bytes) try {
  if (Target() == FileFormat::kShardIndex) {
    unlink("index.json");  // Truncating it would wait for the disk.
    WriteFile("index.json", bytes);
    ReadWhatCanBeRead(TensorFile::Map("index.json", {.format = Target()}));
    return;
  }
  // Some inputs go through the detection of their format too.
  const std::optional format = bytes.size() % 8 == 7 ? std::nullopt : std::optional(Target());
  std::istringstream stream(bytes);
  ReadWhatCanBeRead(TensorFile::Open(stream, {.format = format}));
} catch (const Error& error) {
  if (error.code() == ErrorCode::kOutOfMemory) throw;
}

}  // namespace
}  // namespace loden::test

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  // Each tensor is then a block of malloc's, which the sanitizer guards and the cap counts.
  gflags::SetCommandLineOption("loden_cache_memory", "false");
  gflags::SetCommandLineOption("loden_threads", "1");
  // At the limit of CPU time, ask libFuzzer to stop and print its totals.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  loden::test::WriteSeeds();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // libFuzzer's own limit is on wall time, which says little on a busy machine.
  constexpr std::clock_t kSlow = 2 * CLOCKS_PER_SEC;
  const std::clock_t start = std::clock();
  loden::test::Parse({reinterpret_cast<const char*>(data), size});
  if (std::clock() - start > kSlow) {
    std::cerr << "this input takes too long\n";
    std::abort();
  }
  return 0;
}

// Half the time, a safetensors header is changed alone and its length is put right. Otherwise
// nearly every insertion would end at the first check.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  uint64_t length = 0;
  constexpr size_t kPrefix = sizeof(length);
  if (size > kPrefix) std::memcpy(&length, data, kPrefix);
  if (loden::test::Target() != loden::FileFormat::kSafetensors || seed % 2 == 0 || length == 0 ||
      length > size - kPrefix || size > max_size) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  const std::vector<uint8_t> values(data + kPrefix + length, data + size);
  length = LLVMFuzzerMutate(data + kPrefix, length, max_size - kPrefix - values.size());
  std::memcpy(data, &length, kPrefix);
  std::ranges::copy(values, data + kPrefix + length);
  return kPrefix + length + values.size();
}

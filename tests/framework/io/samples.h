#pragma once

// Small files of every format, as bytes.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "loden/framework/io/files.h"

namespace loden::test {

inline constexpr std::array kWritableFormats = {FileFormat::kSafetensors, FileFormat::kNpy,
                                                FileFormat::kNpz, FileFormat::kPaddle};

// Random bits on the CPU, but only 0 and 1 for bool.
DenseTensor RandomBits(const Shape& shape, DataType dtype, uint64_t seed = 1);

// A few of each kind that the format holds, in the order of their names.
std::vector<NamedTensor> SampleTensors(FileFormat format);

std::string Saved(const std::vector<NamedTensor>& tensors, const SaveOptions& options = {});
std::vector<NamedTensor> Loaded(const std::string& bytes, const OpenOptions& options = {});

// Files with a header as it is given.
std::string SafetensorsFile(std::string_view json, std::string_view data = {});
std::string NpyFile(std::string_view dictionary, std::string_view data = {}, int version = 1);

template <typename T>
std::string Raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// All that makes two tensors equal: the kind, LoD or rows, dtype, shape and bits.
std::string Fingerprint(const AnyTensor& tensor);

// Reads every tensor that can be read, and returns how many could.
int ReadWhatCanBeRead(const TensorFile& file);

void WriteFile(const std::string& path, std::string_view bytes);

}  // namespace loden::test

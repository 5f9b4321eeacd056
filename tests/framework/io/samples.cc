#include "loden/tests/framework/io/samples.h"

#include <cstring>
#include <fstream>
#include <random>
#include <sstream>

#include "loden/framework/creation.h"

namespace loden::test {

DenseTensor RandomBits(const Shape& shape, DataType dtype, uint64_t seed) {
  DenseTensor tensor = Empty(Context(), shape, dtype);
  auto* bytes = static_cast<std::byte*>(tensor.WriteBytes(Stream()));
  const int64_t count = tensor.numel() * SizeOf(dtype);
  std::mt19937_64 random(seed);
  for (int64_t at = 0; at < count; at += 8) {
    const uint64_t word = random() & (dtype == DataType::kBool ? 0x0101010101010101 : UINT64_MAX);
    std::memcpy(bytes + at, &word, std::min<int64_t>(8, count - at));
  }
  return tensor;
}

std::vector<NamedTensor> SampleTensors(FileFormat format) {
  std::vector<NamedTensor> tensors = {{"a", RandomBits({3}, DataType::kBool)},
                                      {"b", RandomBits({2, 0}, DataType::kInt16)},
                                      {"c", RandomBits({}, DataType::kComplex64)},
                                      {"d", RandomBits({2, 3}, DataType::kFloat32)}};
  if (format == FileFormat::kNpy || format == FileFormat::kNpz) return tensors;
  tensors.emplace_back("e", LoDTensor(RandomBits({5, 2}, DataType::kBFloat16),
                                      LoD::FromLengths({{2, 0, 1}, {3, 0, 2}})));
  tensors.emplace_back("f", SelectedRows({8, 0, 8}, RandomBits({3, 1}, DataType::kFloat64), 9));
  return tensors;
}

std::string Saved(const std::vector<NamedTensor>& tensors, const SaveOptions& options) {
  std::ostringstream stream;
  SaveTensors(Context(), stream, tensors, options);
  return std::move(stream).str();
}

std::vector<NamedTensor> Loaded(const std::string& bytes, const OpenOptions& options) {
  std::istringstream stream(bytes);
  return LoadTensors(Context(), stream, options);
}

std::string SafetensorsFile(std::string_view json, std::string_view data) {
  return StrCat(Raw<uint64_t>({json.size()}), json, data);
}

std::string NpyFile(std::string_view dictionary, std::string_view data, int version) {
  const std::string length = Raw<uint64_t>({dictionary.size() + 1}).substr(0, version == 1 ? 2 : 4);
  return StrCat("\x93NUMPY", static_cast<char>(version), '\0', length, dictionary, '\n', data);
}

std::string Fingerprint(const AnyTensor& tensor) {
  std::ostringstream out;
  if (const auto* ragged = std::get_if<LoDTensor>(&tensor)) out << "LoD " << ragged->lod();
  if (const auto* sparse = std::get_if<SelectedRows>(&tensor)) {
    out << "rows " << StrJoin(sparse->rows()) << " of " << sparse->height();
  }
  const Context cpu;
  const DenseTensor values = Contiguous(cpu, To(cpu, DenseValues(tensor)));
  const std::string_view bits(static_cast<const char*>(values.ReadBytes(Stream())),
                              values.numel() * SizeOf(values.dtype()));
  out << ' ' << values.dtype() << values.shape() << " #" << std::hash<std::string_view>()(bits);
  return std::move(out).str();
}

int ReadWhatCanBeRead(const TensorFile& file) {
  const Context cpu;
  int count = 0;
  for (size_t index = 0; index < file.tensors().size(); ++index) {
    try {
      file.Read(cpu, index);
      ++count;
    } catch (const Error& error) {
      // Sizes are checked against the file's, so a small one cannot ask for much.
      if (error.code() == ErrorCode::kOutOfMemory) throw;
    }
  }
  return count;
}

void WriteFile(const std::string& path, std::string_view bytes) {
  LODEN_REQUIRE((std::ofstream(path, std::ios::binary) << bytes).flush(), kFailedPrecondition,
                "cannot write ", path);
}

}  // namespace loden::test

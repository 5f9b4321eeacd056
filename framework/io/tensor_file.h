#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "loden/framework/dense_tensor.h"
#include "loden/framework/lod_tensor.h"
#include "loden/framework/selected_rows.h"

namespace loden {

enum class FileFormat : uint8_t {
  kSafetensors,
  kShardIndex,  // The JSON file that says which safetensors file holds each tensor. Only read.
  kNpy,
  kNpz,
  kPaddle,  // DenseTensor, LoDTensor and SelectedRows records, one or several.
};

// "safetensors", "index", "npy", "npz" or "paddle".
std::string_view NameOf(FileFormat format);
// By .safetensors, .json, .npy, .npz, .pdiparams or .pdtensor, in either case.
std::optional<FileFormat> FormatOfPath(std::string_view path);

using AnyTensor = std::variant<DenseTensor, LoDTensor, SelectedRows>;
// In the order of AnyTensor's alternatives.
enum class TensorKind : uint8_t { kDense, kRagged, kSelectedRows };

// The tensor itself, or the values of a ragged or sparse one.
const DenseTensor& DenseValues(const AnyTensor& tensor);

struct NamedTensor {
  std::string name;
  AnyTensor tensor;
};

using FileMetadata = std::map<std::string, std::string, std::less<>>;

// What a file says about a tensor.
struct TensorInfo {
  std::string name = {};  // In a format that has no names, its index.
  TensorKind kind = TensorKind::kDense;
  DataType dtype = DataType::kFloat32;
  Shape shape = {};    // Of the values.
  int64_t height = 0;  // Of SelectedRows.
  // If not empty, why this tensor cannot be read, such as a dtype that Loden lacks. The others can.
  std::string unsupported = {};
};

struct OpenOptions {
  // By default it is told from the first bytes, and failing that from the extension.
  std::optional<FileFormat> format = {};
  // How large an .npz may be once expanded. The default is 1 GiB or 100 times the file, whichever
  // is more.
  std::optional<uint64_t> max_expanded_bytes = {};
};

// An open file of tensors. Opening reads and checks the headers, and each Read only that tensor:
//
//   const TensorFile file = TensorFile::Open("model.safetensors.index.json");
//   const DenseTensor table = file.ReadDense(ctx, file.IndexOf("embedding.weight"));
//
// Immutable, cheap to copy and thread-safe. It goes on reading the file that it opened, even if a
// save replaces that. Tensors may outlive it. Errors name the file and the cause.
class TensorFile {
 public:
  // Reads copy, and give row-major tensors at the Context's place. An upload may still be queued.
  static TensorFile Open(const std::string& path, const OpenOptions& options = {});

  // The file is the rest of the stream, which must outlive this and have no other user. A stream
  // that cannot seek is drained at once, past 16 MiB into a temporary file.
  static TensorFile Open(std::istream& stream, const OpenOptions& options = {});

  // Reads for the CPU give read-only views of the mapped file, which nobody may change in place or
  // shorten while they live. Fortran order gives a strided view. A tensor that cannot be used as
  // it lies (unaligned, big-endian, or inside an .npz) is a read-only copy.
  static TensorFile Map(const std::string& path, const OpenOptions& options = {});

  // The path, or "the stream".
  const std::string& name() const;
  FileFormat format() const;
  const FileMetadata& metadata() const;
  // In the order that the file lists them, without those that only hold a LoD or row numbers.
  std::span<const TensorInfo> tensors() const;

  std::optional<size_t> Find(std::string_view name) const;
  // Throws if there is none.
  size_t IndexOf(std::string_view name) const;

  // As what it was saved.
  AnyTensor Read(const Context& ctx, size_t index) const;
  std::vector<NamedTensor> ReadAll(const Context& ctx) const;

  // A ragged tensor gives its values, whatever its LoD says. SelectedRows are refused.
  DenseTensor ReadDense(const Context& ctx, size_t index) const;
  // A dense tensor gets a LoD of no levels. SelectedRows are refused.
  LoDTensor ReadLoDTensor(const Context& ctx, size_t index) const;
  SelectedRows ReadSelectedRows(const Context& ctx, size_t index) const;

  // These read no values.
  LoD ReadLoD(size_t index) const;
  MixedVector<int64_t> ReadRows(size_t index) const;

 private:
  struct State;
  explicit TensorFile(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace loden

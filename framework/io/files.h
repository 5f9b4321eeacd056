#pragma once

// Tensors to and from safetensors, NumPy and Paddle files. Link //:io.
//
//   SaveTensors(ctx, "step.safetensors", {{"table", table}, {"words", ragged_words}});
//   for (const auto& [name, tensor] : LoadTensors(ctx, "step.safetensors")) ...
//
// TensorFile reads one tensor without the rest. Errors name the file and the cause.

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "loden/framework/io/tensor_file.h"

namespace loden {

// Every tensor, as by TensorFile::Open and TensorFile::Map.
std::vector<NamedTensor> LoadTensors(const Context& ctx, const std::string& path,
                                     const OpenOptions& options = {});
std::vector<NamedTensor> LoadTensors(const Context& ctx, std::istream& stream,
                                     const OpenOptions& options = {});
std::vector<NamedTensor> MapTensors(const std::string& path, const OpenOptions& options = {});

// When a save waits for the disk, which only a power cut or a crash of the system calls for.
enum class DiskSync : uint8_t {
  kWhenReplacing,  // When there is an old file to lose.
  kAlways,
  kNever,
};

struct SaveOptions {
  // By default a path's extension gives it, and a stream gets safetensors.
  std::optional<FileFormat> format = {};
  // Only for safetensors. The key "loden" is reserved.
  FileMetadata metadata = {};
  // Only for .npz.
  bool compress = false;
  DiskSync sync = DiskSync::kWhenReplacing;
  // Told how many bytes of values are written, at least every 32 MiB. Throwing cancels the save.
  std::function<void(uint64_t done, uint64_t total)> progress = {};
};

// Saves tensors of any place and layout, and returns when that is done. An empty name stands for
// the tensor's index. A dtype, LoD or name that the format cannot hold is refused before anything
// is written. Paddle's format has no names, but takes the tensors in the order of theirs.
//
// The file appears whole or not at all: a failure or a kill leaves the old one as it was. The new
// one keeps the old one's permissions, and a symbolic link is followed.
void SaveTensors(const Context& ctx, const std::string& path,
                 const std::vector<NamedTensor>& tensors, const SaveOptions& options = {});
// The stream need not seek.
void SaveTensors(const Context& ctx, std::ostream& stream, const std::vector<NamedTensor>& tensors,
                 const SaveOptions& options = {});

struct ConvertOptions {
  SaveOptions save = {};
  // The tensors to keep. Empty means all.
  std::vector<std::string> names = {};
  // Keeps only the values of ragged tensors.
  bool drop_lod = false;
  // Stores a dtype that the format lacks as a wider one that holds every value, if there is one.
  bool widen = false;
};

// Saves a file's tensors, with one of them in memory at a time. Between safetensors files it keeps
// the metadata too. The path may be the file's own.
void ConvertFile(const TensorFile& file, const std::string& path,
                 const ConvertOptions& options = {});

}  // namespace loden

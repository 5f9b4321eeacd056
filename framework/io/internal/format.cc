// Telling the formats apart.

#include <algorithm>
#include <array>
#include <utility>

#include "loden/framework/io/internal/catalog.h"
#include "loden/framework/io/internal/npy.h"

namespace loden {

using namespace std::string_view_literals;

std::string_view NameOf(FileFormat format) {
  constexpr std::array kNames = {"safetensors"sv, "index"sv, "npy"sv, "npz"sv, "paddle"sv};
  return kNames.at(std::to_underlying(format));
}

std::optional<FileFormat> FormatOfPath(std::string_view path) {
  constexpr std::pair<std::string_view, FileFormat> kExtensions[] = {
      {".safetensors", FileFormat::kSafetensors},
      {".json", FileFormat::kShardIndex},
      {".npy", FileFormat::kNpy},
      {".npz", FileFormat::kNpz},
      {".pdiparams", FileFormat::kPaddle},
      {".pdtensor", FileFormat::kPaddle},
  };
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter;
  };
  const std::string_view extension = path.substr(std::min(path.rfind('.'), path.size()));
  for (const auto& [known, format] : kExtensions) {
    if (std::ranges::equal(extension, known, {}, lower, lower)) return format;
  }
  return std::nullopt;
}

FileFormat io::DetectFormat(const Source& source) {
  std::array<char, 32> buffer;
  const std::span bytes(buffer.data(), std::min<uint64_t>(source.size(), buffer.size()));
  source.Read(0, std::as_writable_bytes(bytes));
  const std::string_view head(bytes);
  const bool starts_with_zero = head.starts_with("\0\0\0\0"sv);

  // This comes first, because a header's length can spell any of the shorter signatures.
  if (head.size() > 8 && head.substr(4, 5) == "\0\0\0\0{"sv && !starts_with_zero) {
    return FileFormat::kSafetensors;
  }
  if (head.starts_with(kNpyMagic)) return FileFormat::kNpy;
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return FileFormat::kNpz;
  LODEN_REQUIRE(!head.starts_with("version https://git-lfs"), kInvalidArgument,
                "it is a Git LFS pointer, not the data: fetch that with `git lfs pull`");
  if (const std::optional<FileFormat> format = FormatOfPath(source.name())) return *format;
  if (starts_with_zero) return FileFormat::kPaddle;
  LODEN_REQUIRE(head.size() < 2 || head[0] != '\x80' || head[1] < 2 || head[1] > 5,
                kInvalidArgument, "it is a Python pickle, which is not supported");
  LODEN_REQUIRE(head.size() > 8, kInvalidArgument, "the file is cut off: it has only ", head.size(),
                " bytes");
  Throw(ErrorCode::kInvalidArgument, "it is not a safetensors, .npy, .npz or Paddle file");
}

}  // namespace loden

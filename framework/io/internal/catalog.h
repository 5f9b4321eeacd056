#pragma once

// What a parser finds in a file's headers. It has checked that every range lies inside the file.

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "loden/framework/io/internal/source.h"
#include "loden/framework/io/tensor_file.h"

namespace loden::io {

// int64 offsets or row numbers.
struct IntegerList {
  uint64_t offset = 0;
  uint64_t count = 0;
};

// A member of a zip archive: an .npy header and then the elements.
struct ZipMember {
  uint64_t offset = 0;
  uint64_t stored_bytes = 0;
  uint64_t header_bytes = 0;
  uint32_t crc = 0;
  bool deflated = false;
  // Whether its stored bytes are few enough to be held beside the result, which is faster.
  bool inflate_at_once = false;
};

// Where a tensor's parts lie, and how.
struct Location {
  const Source* source = nullptr;
  uint64_t offset = 0;  // Of the elements, unless they are deflated.
  bool big_endian = false;
  bool column_major = false;
  std::optional<ZipMember> member = {};
  std::vector<IntegerList> levels = {};
  IntegerList rows = {};
};

struct Catalog {
  void Add(TensorInfo info, Location location) {
    tensors.push_back(std::move(info));
    locations.push_back(std::move(location));
  }

  std::vector<TensorInfo> tensors = {};
  std::vector<Location> locations = {};
  FileMetadata metadata = {};
  std::vector<std::unique_ptr<Source>> shards = {};
};

// For TensorInfo::unsupported.
inline std::string RankTooHigh(size_t rank) {
  return StrCat("rank ", rank, " is above the limit of ", kMaxRank);
}

Catalog ParseSafetensors(const Source& source);
Catalog ParseShardIndex(const Source& source, bool map);
Catalog ParseNpy(const Source& source);
Catalog ParseNpz(const Source& source, std::optional<uint64_t> max_expanded_bytes);
Catalog ParsePaddle(const Source& source);

// By the first bytes and the name. Throws if neither tells.
FileFormat DetectFormat(const Source& source);

DenseTensor ReadValues(const Context& ctx, const TensorInfo& info, const Location& location);
MixedVector<int64_t> ReadIntegers(const Source& source, IntegerList list);

// Throws unless each is a row of a tensor of that height.
void CheckRows(std::span<const int64_t> rows, int64_t height);

}  // namespace loden::io

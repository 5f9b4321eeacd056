// Paddle's records. docs/files.md gives the layout.

#include <algorithm>
#include <array>
#include <numeric>

#include "loden/framework/io/internal/catalog.h"
#include "loden/framework/io/internal/contents.h"
#include "loden/framework/io/internal/errors.h"
#include "loden/framework/io/internal/pieces.h"

namespace loden::io {
namespace {

constexpr uint32_t kVersion = 0;
constexpr uint32_t kMaxDescriptionBytes = 1024;
constexpr uint64_t kWord = sizeof(int64_t);

constexpr std::pair<DataType, int> kCodes[] = {
    {DataType::kBool, 0},        {DataType::kInt16, 1},       {DataType::kInt32, 2},
    {DataType::kInt64, 3},       {DataType::kFloat16, 4},     {DataType::kFloat32, 5},
    {DataType::kFloat64, 6},     {DataType::kUInt8, 20},      {DataType::kInt8, 21},
    {DataType::kBFloat16, 22},   {DataType::kComplex64, 23},  {DataType::kComplex128, 24},
    {DataType::kFloat8E4M3, 32}, {DataType::kFloat8E5M2, 33},
};

// The description is a protobuf message. A tag is a field's number, and three bits for its type.
constexpr uint64_t kDataTypeTag = 1 << 3;
constexpr uint64_t kExtentTag = 2 << 3;
constexpr uint64_t kPackedExtentsTag = 2 << 3 | 2;

uint64_t TakeVarint(std::span<const uint8_t>& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const uint64_t byte = bytes.front();
    bytes = bytes.subspan(1);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  Throw(ErrorCode::kInvalidArgument, "its description has a number that does not end");
}

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void ParseDescription(std::span<const uint8_t> bytes, TensorInfo& info) {
  std::optional<uint64_t> code;
  Dims extents;
  while (!bytes.empty()) {
    const uint64_t tag = TakeVarint(bytes);
    const uint64_t value = TakeVarint(bytes);
    if (tag == kDataTypeTag) {
      code = value;
    } else if (tag == kExtentTag) {
      extents.push_back(static_cast<int64_t>(value));
    } else {
      LODEN_REQUIRE(tag == kPackedExtentsTag && value <= bytes.size(), kInvalidArgument, "field ",
                    tag >> 3, " of its description is unknown or malformed");
      for (std::span packed = std::exchange(bytes, bytes.subspan(value)).first(value);
           !packed.empty();) {
        extents.push_back(static_cast<int64_t>(TakeVarint(packed)));
      }
    }
  }
  LODEN_REQUIRE(code, kInvalidArgument, "its description has no dtype");
  const auto* known = std::ranges::find_if(
      kCodes, [&](const auto& row) { return std::cmp_equal(row.second, *code); });
  LODEN_REQUIRE(known != std::end(kCodes), kInvalidArgument, "Paddle's dtype number ", *code,
                " is not supported");
  info.dtype = known->first;
  info.shape = extents;
}

void TakeVersion(Cursor& cursor) {
  const auto version = cursor.Take<uint32_t>("a version");
  LODEN_REQUIRE(version == kVersion, kInvalidArgument, "Paddle's record version ", version,
                " is not supported");
}

// Whether a word is the version and the description's size that a body starts with.
bool StartsBody(uint64_t word) {
  const uint64_t size = word >> 32;
  return static_cast<uint32_t>(word) == kVersion && size > 0 && size <= kMaxDescriptionBytes;
}

// Nothing marks a record's kind. But only SelectedRows have a height and a body right after
// `count` words: in those places a LoD has a first offset of zero, or no offset so large.
bool HoldsSelectedRows(Cursor& cursor, uint64_t count) {
  const uint64_t words = cursor.remaining() / kWord;
  if (words < 2 || count > words - 2) return false;
  const uint64_t start = cursor.position();
  cursor.Seek(start + count * kWord);
  const auto height = cursor.Take<int64_t>("a height");
  const auto next = cursor.Take<uint64_t>("a body");
  cursor.Seek(start);
  return StartsBody(next) && (height != 0 || count == 0);
}

void ParseLevels(Cursor& cursor, uint64_t count, Location& location) {
  LODEN_REQUIRE(count <= cursor.remaining() / kWord, kInvalidArgument, "it claims ", count,
                " LoD levels or rows, with ", cursor.remaining(),
                " bytes left: the file is cut off, has the layout of 2017, or is not Paddle's");
  for (uint64_t level = 0; level < count; ++level) {
    const auto bytes = cursor.Take<uint64_t>("a LoD level's size");
    LODEN_REQUIRE(bytes > 0 && bytes % kWord == 0, kInvalidArgument, "LoD level ", level, " has ",
                  bytes, " bytes: the file is cut off, damaged, or not Paddle's");
    location.levels.push_back({cursor.position(), bytes / kWord});
    cursor.Skip(bytes, "a LoD level");
  }
}

void ParseBody(Cursor& cursor, TensorInfo& info, Location& location) {
  TakeVersion(cursor);
  const auto size = cursor.Take<uint32_t>("the description's size");
  LODEN_REQUIRE(size <= kMaxDescriptionBytes, kOutOfRange, "its description has ", size,
                " bytes, above the limit of ", kMaxDescriptionBytes);
  std::array<uint8_t, kMaxDescriptionBytes> buffer;
  const std::span description(buffer.data(), size);
  cursor.Read(std::as_writable_bytes(description), "the description");
  ParseDescription(description, info);
  location.offset = cursor.position();
  cursor.Skip(ByteCount(info.shape, info.dtype), "the tensor");
}

void ParseRecord(Cursor& cursor, TensorInfo& info, Location& location) {
  TakeVersion(cursor);
  const auto count = cursor.Take<uint64_t>("a count");
  if (HoldsSelectedRows(cursor, count)) {
    info.kind = TensorKind::kSelectedRows;
    location.rows = {cursor.position(), count};
    cursor.Skip(count * kWord, "the rows");
    info.height = cursor.Take<int64_t>("the height");
  } else if (count > 0) {
    info.kind = TensorKind::kRagged;
    ParseLevels(cursor, count, location);
  }
  ParseBody(cursor, info, location);
}

// Paddle sorts by name. Names that are all numbers are indexes that an earlier read gave.
std::vector<size_t> RecordOrder(std::span<const Outline> tensors) {
  const bool numbered = std::ranges::all_of(tensors, [](const Outline& tensor) {
    return tensor.info.name.find_first_not_of("0123456789") == std::string::npos;
  });
  std::vector<size_t> order(tensors.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, {}, [&](size_t index) {
    const std::string_view name = tensors[index].info.name;
    return std::pair(numbered ? name.size() : 0, name);
  });
  return order;
}

void WriteHead(const Outline& tensor, Sink& sink) {
  sink.WriteNumber(kVersion);
  if (tensor.info.kind == TensorKind::kSelectedRows) {
    sink.WriteNumber<uint64_t>(tensor.rows.size());
    sink.Write(std::as_bytes(tensor.rows.HostRead()));
    sink.WriteNumber(tensor.info.height);
  } else {
    sink.WriteNumber<uint64_t>(tensor.lod.depth());
    for (int level = 0; level < tensor.lod.depth(); ++level) {
      const std::span offsets = std::as_bytes(tensor.lod.offsets(level).HostRead());
      sink.WriteNumber<uint64_t>(offsets.size());
      sink.Write(offsets);
    }
  }
  std::string description;
  AppendVarint(kDataTypeTag, description);
  AppendVarint(PaddleDataType(tensor.info.dtype), description);
  for (const int64_t extent : tensor.info.shape) {
    AppendVarint(kExtentTag, description);
    AppendVarint(extent, description);
  }
  sink.WriteNumber(kVersion);
  sink.WriteNumber(static_cast<uint32_t>(description.size()));
  sink.WriteText(description);
}

}  // namespace

int PaddleDataType(DataType dtype) {
  const auto* known = std::ranges::find(kCodes, dtype, [](const auto& row) { return row.first; });
  return known == std::end(kCodes) ? -1 : known->second;
}

Catalog ParsePaddle(const Source& source) {
  Catalog catalog;
  for (Cursor cursor(source); cursor.remaining() > 0;) {
    TensorInfo info = {.name = std::to_string(catalog.tensors.size())};
    Location location = {.source = &source};
    AboutTensor(info.name, [&] { ParseRecord(cursor, info, location); });
    catalog.Add(std::move(info), std::move(location));
  }
  return catalog;
}

void WritePaddle(Contents& contents, Sink& sink) {
  for (const size_t index : RecordOrder(contents.tensors())) {
    WriteHead(contents.tensors()[index], sink);
    contents.Emit(index, sink);
  }
}

}  // namespace loden::io

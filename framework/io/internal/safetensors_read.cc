// Parses safetensors headers, and the indexes of sharded checkpoints.

#include <simdjson.h>

#include <algorithm>
#include <filesystem>
#include <unordered_map>
#include <unordered_set>

#include "loden/framework/io/internal/catalog.h"
#include "loden/framework/io/internal/errors.h"
#include "loden/framework/io/internal/pieces.h"
#include "loden/framework/io/internal/safetensors.h"

namespace loden::io {
namespace {

using Json = simdjson::dom::element;
using JsonArray = simdjson::dom::array;
using JsonObject = simdjson::dom::object;

template <typename T>
T As(Json json, std::string_view what) {
  T value;
  LODEN_REQUIRE(json.get(value) == simdjson::SUCCESS, kInvalidArgument, what, " cannot be ",
                Quoted(simdjson::minify(json)));
  return value;
}

template <typename T>
T Field(JsonObject object, std::string_view key) {
  Json json;
  LODEN_REQUIRE(object[key].get(json) == simdjson::SUCCESS, kInvalidArgument, key, " is missing");
  return As<T>(json, key);
}

// The result lives as long as the parser.
JsonObject ParseObject(simdjson::dom::parser& parser, const simdjson::padded_string& text,
                       std::string_view what) {
  JsonObject object;
  const simdjson::error_code error = parser.parse(text).get(object);
  LODEN_REQUIRE(error == simdjson::SUCCESS, kInvalidArgument, what,
                " is cut off or not a JSON object: ", simdjson::error_message(error));
  return object;
}

JsonObject ReadObject(simdjson::dom::parser& parser, const Source& source, uint64_t offset,
                      uint64_t bytes, std::string_view what) {
  LODEN_REQUIRE(bytes <= kMaxJsonBytes, kOutOfRange, what, " has ", bytes,
                " bytes, above the limit of ", kMaxJsonBytes);
  source.Require(offset, bytes, what);
  simdjson::padded_string text(bytes);
  if (text.data() == nullptr) throw OutOfMemory(StrCat("no memory for ", what));
  source.Read(offset, std::as_writable_bytes(std::span(text.data(), bytes)));
  return ParseObject(parser, text, what);
}

// Counted from the start of the data.
struct Range {
  uint64_t begin;
  uint64_t end;
  size_t tensor;
};

Range ParseEntry(JsonObject entry, TensorInfo& info) {
  const auto offsets = Field<JsonArray>(entry, "data_offsets");
  LODEN_REQUIRE(offsets.size() == 2, kInvalidArgument, "data_offsets must be two numbers");
  const auto begin = As<uint64_t>(*offsets.begin(), "an offset");
  const auto end = As<uint64_t>(*++offsets.begin(), "an offset");
  LODEN_REQUIRE(begin <= end, kInvalidArgument, "it ends at ", end, ", before its start at ",
                begin);

  const auto dtype = Field<std::string_view>(entry, "dtype");
  const auto shape = Field<JsonArray>(entry, "shape");
  const auto* known = std::ranges::find(kSafetensorsDataTypes, dtype);
  if (dtype.empty() || known == kSafetensorsDataTypes.end()) {
    info.unsupported = StrCat("the dtype ", Quoted(dtype), " is not supported");
  } else if (shape.size() > kMaxRank) {
    info.unsupported = RankTooHigh(shape.size());
  } else {
    Dims extents;
    for (const Json extent : shape) extents.push_back(As<int64_t>(extent, "an extent"));
    info.shape = extents;
    info.dtype = static_cast<DataType>(known - kSafetensorsDataTypes.begin());
    const uint64_t bytes = ByteCount(info.shape, info.dtype);
    LODEN_REQUIRE(bytes == end - begin, kInvalidArgument, info.dtype, info.shape, " takes ", bytes,
                  " bytes, but its offsets span ", end - begin);
  }
  return {begin, end, 0};
}

// The tensors must cover the data exactly, so that none is read twice and nothing hides between.
void CheckCoverage(std::vector<Range>& ranges, const Catalog& catalog, const Source& source,
                   uint64_t start) {
  const auto bounds = [](const Range& range) { return std::pair(range.begin, range.end); };
  if (!std::ranges::is_sorted(ranges, {}, bounds)) std::ranges::sort(ranges, {}, bounds);
  uint64_t covered = 0;
  for (const Range& range : ranges) {
    LODEN_REQUIRE(range.begin == covered, kInvalidArgument, "tensor ",
                  Quoted(catalog.tensors[range.tensor].name), " starts at ", range.begin,
                  range.begin < covered ? " and overlaps the one" : ", after a gap from the one",
                  " that ends at ", covered);
    covered = range.end;
  }
  source.Require(start, covered, "the tensors' data");
  LODEN_REQUIRE(start + covered == source.size(), kInvalidArgument, source.size() - start - covered,
                " bytes follow the last tensor");
}

using NameSet = std::unordered_set<std::string>;

// Attaches the tensors that hold levels and rows to their owners, and then hides them.
class LayoutParser {
 public:
  LayoutParser(Catalog& catalog, NameSet& parts) : catalog_(catalog), parts_(parts) {
    for (size_t index = 0; index < catalog.tensors.size(); ++index) {
      const std::string& name = catalog.tensors[index].name;
      LODEN_REQUIRE(unclaimed_.emplace(name, index).second, kInvalidArgument,
                    "two tensors are named ", Quoted(name));
    }
  }

  void Parse(const std::string& text) {
    simdjson::dom::parser parser;
    const JsonObject layout = ParseObject(parser, text, "it");
    const auto version = Field<int64_t>(layout, "version");
    LODEN_REQUIRE(version == kLayoutVersion, kInvalidArgument, "layout version ", version,
                  " is not supported: this Loden reads version ", kLayoutVersion);
    for (const auto [name, entry] : Field<JsonObject>(layout, "tensors")) {
      AboutTensor(name, [&] { Attach(Claim(name), As<JsonObject>(entry, "its entry")); });
    }
    Catalog all = std::exchange(catalog_, {.metadata = catalog_.metadata});
    for (size_t index = 0; index < all.tensors.size(); ++index) {
      if (parts_.contains(all.tensors[index].name)) continue;
      catalog_.Add(std::move(all.tensors[index]), std::move(all.locations[index]));
    }
  }

 private:
  // Once only, so that a small header cannot have one long list read many times.
  size_t Claim(std::string_view name) {
    const auto claimed = unclaimed_.extract(name);
    LODEN_REQUIRE(claimed, kInvalidArgument, Quoted(name), " is not in the file, or is used twice");
    return claimed.mapped();
  }

  IntegerList ClaimPart(std::string_view name) {
    const size_t index = Claim(name);
    const TensorInfo& info = catalog_.tensors[index];
    LODEN_REQUIRE(info.dtype == DataType::kInt64 && info.shape.rank() == 1, kInvalidArgument,
                  Quoted(name), " must be a list of int64");
    parts_.emplace(name);
    return {catalog_.locations[index].offset, static_cast<uint64_t>(info.shape[0])};
  }

  void Attach(size_t owner, JsonObject entry) {
    TensorInfo& info = catalog_.tensors[owner];
    Location& location = catalog_.locations[owner];
    const auto kind = Field<std::string_view>(entry, "kind");
    if (kind == "lod_tensor") {
      info.kind = TensorKind::kRagged;
      for (const Json level : Field<JsonArray>(entry, "lod")) {
        location.levels.push_back(ClaimPart(As<std::string_view>(level, "a level's name")));
      }
      return;
    }
    LODEN_REQUIRE(kind == "selected_rows", kInvalidArgument, "the kind ", Quoted(kind),
                  " is not supported");
    info.kind = TensorKind::kSelectedRows;
    info.height = Field<int64_t>(entry, "height");
    location.rows = ClaimPart(Field<std::string_view>(entry, "rows"));
  }

  Catalog& catalog_;
  NameSet& parts_;
  std::unordered_map<std::string_view, size_t> unclaimed_;
};

void ParseMetadata(Json json, FileMetadata& metadata) {
  if (json.is_null()) return;
  for (const auto [key, value] : As<JsonObject>(json, kMetadataKey)) {
    const bool added = metadata.emplace(key, As<std::string_view>(value, "metadata")).second;
    LODEN_REQUIRE(added, kInvalidArgument, "the metadata has the key ", Quoted(key), " twice");
  }
}

// Adds the names of the tensors that it hides to `parts`.
Catalog ParseFile(const Source& source, NameSet& parts) {
  const auto length = Cursor(source).Take<uint64_t>("the header's length");
  simdjson::dom::parser parser;
  const JsonObject header = ReadObject(parser, source, sizeof(length), length, "the header");
  const uint64_t start = sizeof(length) + length;

  Catalog catalog;
  std::vector<Range> ranges;
  // No entry is shorter than this, so junk cannot reserve much more than it takes itself.
  constexpr uint64_t kShortestEntry = 48;
  const size_t expected = std::min<uint64_t>(header.size(), length / kShortestEntry);
  catalog.tensors.reserve(expected);
  catalog.locations.reserve(expected);
  for (const auto [name, entry] : header) {
    if (name == kMetadataKey) {
      ParseMetadata(entry, catalog.metadata);
      continue;
    }
    TensorInfo info = {.name = std::string(name)};
    ranges.push_back(
        AboutTensor(name, [&] { return ParseEntry(As<JsonObject>(entry, "its entry"), info); }));
    ranges.back().tensor = catalog.tensors.size();
    catalog.Add(std::move(info), {.source = &source, .offset = start + ranges.back().begin});
  }
  CheckCoverage(ranges, catalog, source, start);

  if (const auto layout = catalog.metadata.extract(std::string(kLayoutKey))) {
    LayoutParser layout_parser(catalog, parts);
    AboutFile("the metadata 'loden'", [&] { layout_parser.Parse(layout.mapped()); });
  }
  return catalog;
}

struct Shard {
  Catalog catalog;
  NameSet parts;
  std::unordered_map<std::string, size_t> indexes;
};

// Links are followed, since download caches are made of them. The index's own text is not trusted.
std::string ShardPath(const std::string& index_path, std::string_view name) {
  const std::filesystem::path path(name);
  LODEN_REQUIRE(!name.empty() && !name.contains('\0') && path.is_relative() &&
                    !std::ranges::contains(path, std::filesystem::path("..")),
                kInvalidArgument, "the shard ", Quoted(name), " is not inside the index's folder");
  return std::filesystem::path(index_path).parent_path() / path.lexically_normal();
}

Shard OpenShard(const std::string& path, bool map, Catalog& whole) {
  Shard shard;
  whole.shards.push_back(OpenSource(path, {.map = map, .allow_pipe = false}));
  shard.catalog = ParseFile(*whole.shards.back(), shard.parts);
  for (const TensorInfo& info : shard.catalog.tensors) {
    LODEN_REQUIRE(shard.indexes.emplace(info.name, shard.indexes.size()).second, kInvalidArgument,
                  "two tensors are named ", Quoted(info.name));
  }
  whole.metadata.merge(shard.catalog.metadata);
  return shard;
}

}  // namespace

Catalog ParseSafetensors(const Source& source) {
  NameSet parts;
  return ParseFile(source, parts);
}

Catalog ParseShardIndex(const Source& source, bool map) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const auto head = Cursor(source).Take<std::array<char, 3>>("the index");
  const uint64_t start = std::string_view(head) == kByteOrderMark ? head.size() : 0;
  simdjson::dom::parser parser;
  const JsonObject index = ReadObject(parser, source, start, source.size() - start, "the index");

  Catalog whole;
  std::unordered_map<std::string, Shard> shards;
  std::unordered_set<std::string_view> seen;
  for (const auto [name, file] : Field<JsonObject>(index, "weight_map")) {
    LODEN_REQUIRE(seen.insert(name).second, kInvalidArgument, "two tensors are named ",
                  Quoted(name));
    const std::string path = ShardPath(source.name(), As<std::string_view>(file, "a shard"));
    const auto [position, is_new] = shards.try_emplace(path);
    Shard& shard = position->second;
    if (is_new) shard = AboutFile(Escaped(path), [&] { return OpenShard(path, map, whole); });
    const std::string key(name);
    if (shard.parts.contains(key)) continue;
    const auto found = shard.indexes.find(key);
    LODEN_REQUIRE(found != shard.indexes.end(), kInvalidArgument, "the shard ", Quoted(path),
                  " lacks the tensor ", Quoted(name));
    whole.Add(std::move(shard.catalog.tensors[found->second]),
              std::move(shard.catalog.locations[found->second]));
  }
  return whole;
}

}  // namespace loden::io

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <unordered_set>

#include "loden/core/arithmetic.h"
#include "loden/framework/io/internal/contents.h"
#include "loden/framework/io/internal/errors.h"
#include "loden/framework/io/internal/pieces.h"
#include "loden/framework/io/internal/safetensors.h"

namespace loden::io {
namespace {

using Json = nlohmann::json;

// An extra tensor, which holds a LoD level or row numbers.
struct Part {
  TensorInfo info;
  std::span<const int64_t> values;
};

// Makes the extra tensors, under names that no other has, and the metadata that describes them.
class Layout {
 public:
  explicit Layout(std::span<const Outline> tensors) : tensors_(tensors) {
    for (const Outline& tensor : tensors) {
      const TensorInfo& info = tensor.info;
      if (info.kind == TensorKind::kSelectedRows) {
        entries_[info.name] = {{"kind", "selected_rows"},
                               {"rows", AddPart(info.name + ".rows", tensor.rows)},
                               {"height", info.height}};
      } else if (info.kind == TensorKind::kRagged) {
        Json levels = Json::array();
        for (int level = 0; level < tensor.lod.depth(); ++level) {
          levels.push_back(AddPart(StrCat(info.name, ".lod.", level), tensor.lod.offsets(level)));
        }
        entries_[info.name] = {{"kind", "lod_tensor"}, {"lod", std::move(levels)}};
      }
    }
  }

  const std::vector<Part>& parts() const { return parts_; }

  // A file of dense tensors has nothing of Loden's in it.
  void AddTo(Json& metadata) const {
    if (entries_.empty()) return;
    metadata[kLayoutKey] = Json{{"version", kLayoutVersion}, {"tensors", entries_}}.dump();
  }

 private:
  std::string AddPart(const std::string& wanted, const MixedVector<int64_t>& values) {
    if (taken_.empty()) {
      for (const Outline& tensor : tensors_) taken_.insert(tensor.info.name);
    }
    std::string name = wanted;
    for (int attempt = 1; !taken_.insert(name).second; ++attempt)
      name = StrCat(wanted, '~', attempt);
    parts_.push_back({{.name = name, .dtype = DataType::kInt64, .shape = {std::ssize(values)}},
                      values.HostRead()});
    return name;
  }

  std::span<const Outline> tensors_;
  std::unordered_set<std::string> taken_;
  std::vector<Part> parts_;
  Json entries_;
};

void CheckText(const Contents& contents) {
  for (const Outline& tensor : contents.tensors()) {
    const std::string& name = tensor.info.name;
    LODEN_REQUIRE(name != kMetadataKey && IsUtf8(name), kInvalidArgument, "the name ", Quoted(name),
                  name == kMetadataKey ? " is reserved" : " is not UTF-8");
  }
  for (const auto& [key, value] : contents.options().metadata) {
    LODEN_REQUIRE(key != kLayoutKey && IsUtf8(key) && IsUtf8(value), kInvalidArgument,
                  "the metadata ", Quoted(key),
                  key == kLayoutKey ? " is reserved" : " is not UTF-8");
  }
}

// Only the name goes through the library: a tree of all the entries would cost more than the data.
void AppendEntry(const TensorInfo& info, uint64_t begin, std::string& header) {
  header.append(header.size() > 1 ? "," : "").append(Json(info.name).dump());
  header.append(R"(:{"dtype":")").append(SafetensorsDataType(info.dtype)).append(R"(","shape":[)");
  for (int axis = 0; axis < info.shape.rank(); ++axis) {
    header.append(axis == 0 ? "" : ",").append(std::to_string(info.shape[axis]));
  }
  header.append(R"(],"data_offsets":[)").append(std::to_string(begin)).append(",");
  header.append(std::to_string(begin + ByteCount(info.shape, info.dtype))).append("]}");
}

}  // namespace

std::string_view SafetensorsDataType(DataType dtype) {
  return kSafetensorsDataTypes.at(std::to_underlying(dtype));
}

void WriteSafetensors(Contents& contents, Sink& sink) {
  CheckText(contents);
  const std::span<const Outline> tensors = contents.tensors();
  const Layout layout(tensors);

  // The format allows no padding, so the widest elements go first and every tensor is aligned.
  std::vector<size_t> order(tensors.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t index) { return SizeOf(tensors[index].info.dtype); });
  uint64_t end = 0;
  for (const Part& part : layout.parts()) end += part.values.size_bytes();
  std::vector<uint64_t> begins(tensors.size());
  for (const size_t index : order) {
    begins[index] = end;
    end += ByteCount(tensors[index].info.shape, tensors[index].info.dtype);
  }

  Json metadata = contents.options().metadata;
  layout.AddTo(metadata);
  std::string header = "{";
  if (!metadata.empty()) header += StrCat('"', kMetadataKey, "\":", metadata.dump());
  for (size_t index = 0; index < tensors.size(); ++index) {
    AppendEntry(tensors[index].info, begins[index], header);
  }
  for (uint64_t begin = 0; const Part& part : layout.parts()) {
    AppendEntry(part.info, std::exchange(begin, begin + part.values.size_bytes()), header);
  }
  header += '}';
  constexpr size_t kAlignment = 64;
  header.resize(RoundUp(sizeof(uint64_t) + header.size(), kAlignment) - sizeof(uint64_t), ' ');
  LODEN_REQUIRE(header.size() <= kMaxJsonBytes, kOutOfRange, "the header would have ",
                header.size(), " bytes, above the limit of ", kMaxJsonBytes);

  sink.WriteNumber<uint64_t>(header.size());
  sink.WriteText(header);
  for (const Part& part : layout.parts()) sink.Write(std::as_bytes(part.values));
  for (const size_t index : order) contents.Emit(index, sink);
}

}  // namespace loden::io

#include "loden/framework/io/tensor_file.h"

#include <algorithm>
#include <unordered_map>

#include "loden/core/arithmetic.h"
#include "loden/framework/io/internal/catalog.h"
#include "loden/framework/io/internal/errors.h"

namespace loden {
namespace {

using io::Location;

io::Catalog Parse(const io::Source& source, FileFormat format, const OpenOptions& options) {
  switch (format) {
    case FileFormat::kSafetensors:
      return io::ParseSafetensors(source);
    case FileFormat::kShardIndex:
      return io::ParseShardIndex(source, source.mapping() != nullptr);
    case FileFormat::kNpy:
      return io::ParseNpy(source);
    case FileFormat::kNpz:
      return io::ParseNpz(source, options.max_expanded_bytes);
    case FileFormat::kPaddle:
      return io::ParsePaddle(source);
  }
  Throw(ErrorCode::kInvalidArgument, "there is no such format");
}

LoD LoDAt(const Location& location) {
  if (location.levels.empty()) return {};
  std::vector<LoD::Level> levels;
  levels.reserve(location.levels.size());
  for (const io::IntegerList& level : location.levels) {
    levels.push_back(io::ReadIntegers(*location.source, level));
  }
  return LoD::FromOffsets(levels);
}

MixedVector<int64_t> RowsAt(const TensorInfo& info, const Location& location) {
  LODEN_REQUIRE(info.kind == TensorKind::kSelectedRows, kInvalidArgument, "it is not SelectedRows");
  LODEN_REQUIRE(info.height >= 0 && info.shape.rank() > 0 &&
                    std::cmp_equal(info.shape[0], location.rows.count),
                kInvalidArgument, location.rows.count, " rows of a height of ", info.height,
                " cannot have values of shape ", info.shape);
  MixedVector<int64_t> rows = io::ReadIntegers(*location.source, location.rows);
  io::CheckRows(rows.HostRead(), info.height);
  return rows;
}

void RefuseSelectedRows(const TensorInfo& info) {
  LODEN_REQUIRE(info.kind != TensorKind::kSelectedRows, kInvalidArgument,
                "it is SelectedRows, whose values mean nothing without their row numbers");
}

}  // namespace

struct TensorFile::State {
  State(std::unique_ptr<io::Source> opened, const OpenOptions& options, bool has_folder)
      : source(std::move(opened)) {
    LODEN_REQUIRE(source->size() > 0, kInvalidArgument, "the file is cut off: it is empty");
    format = options.format ? *options.format : io::DetectFormat(*source);
    LODEN_REQUIRE(has_folder || format != FileFormat::kShardIndex, kInvalidArgument,
                  "an index needs a path, to find its shards by");
    catalog = Parse(*source, format, options);
    indexes.reserve(catalog.tensors.size());
    for (const TensorInfo& info : catalog.tensors) {
      LODEN_REQUIRE(indexes.emplace(info.name, indexes.size()).second, kInvalidArgument,
                    "two tensors are named ", io::Quoted(info.name));
    }
  }

  // Returns `read(info, location)`, whose errors then name the tensor and the file that holds it.
  template <typename Read>
  auto With(size_t index, const Read& read) const {
    LODEN_REQUIRE(index < catalog.tensors.size(), kOutOfRange, source->name(), " has ",
                  catalog.tensors.size(), " tensors, so none with the index ", index);
    const TensorInfo& info = catalog.tensors[index];
    const Location& location = catalog.locations[index];
    try {
      LODEN_REQUIRE(info.unsupported.empty(), kInvalidArgument, info.unsupported);
      return read(info, location);
    } catch (const Error&) {
      io::RethrowAbout(StrCat(location.source->name(), ": tensor ", io::Quoted(info.name)));
    }
  }

  std::unique_ptr<io::Source> source;
  FileFormat format;
  io::Catalog catalog;
  std::unordered_map<std::string_view, size_t> indexes;
};

const DenseTensor& DenseValues(const AnyTensor& tensor) {
  if (const auto* ragged = std::get_if<LoDTensor>(&tensor)) return ragged->values();
  if (const auto* sparse = std::get_if<SelectedRows>(&tensor)) return sparse->values();
  return std::get<DenseTensor>(tensor);
}

TensorFile TensorFile::Open(const std::string& path, const OpenOptions& options) {
  return TensorFile(io::AboutFile(
      path, [&] { return std::make_shared<State>(io::OpenSource(path, {}), options, true); }));
}

TensorFile TensorFile::Open(std::istream& stream, const OpenOptions& options) {
  return TensorFile(io::AboutFile(io::kStreamName, [&] {
    return std::make_shared<State>(io::OpenSource(stream), options, false);
  }));
}

TensorFile TensorFile::Map(const std::string& path, const OpenOptions& options) {
  return TensorFile(io::AboutFile(path, [&] {
    return std::make_shared<State>(io::OpenSource(path, {.map = true}), options, true);
  }));
}

const std::string& TensorFile::name() const { return state_->source->name(); }
FileFormat TensorFile::format() const { return state_->format; }
const FileMetadata& TensorFile::metadata() const { return state_->catalog.metadata; }
std::span<const TensorInfo> TensorFile::tensors() const { return state_->catalog.tensors; }

std::optional<size_t> TensorFile::Find(std::string_view name) const {
  const auto found = state_->indexes.find(name);
  return found == state_->indexes.end() ? std::nullopt : std::optional(found->second);
}

size_t TensorFile::IndexOf(std::string_view name) const {
  const std::optional<size_t> index = Find(name);
  LODEN_REQUIRE(index, kNotFound, this->name(), ": there is no tensor ", io::Quoted(name));
  return *index;
}

AnyTensor TensorFile::Read(const Context& ctx, size_t index) const {
  const TensorKind kind = index < tensors().size() ? tensors()[index].kind : TensorKind::kDense;
  if (kind == TensorKind::kRagged) return ReadLoDTensor(ctx, index);
  if (kind == TensorKind::kSelectedRows) return ReadSelectedRows(ctx, index);
  return ReadDense(ctx, index);
}

std::vector<NamedTensor> TensorFile::ReadAll(const Context& ctx) const {
  const std::span<const TensorInfo> infos = tensors();
  // A tensor that cannot be read is found before the time goes into the others.
  for (size_t index = 0; index < infos.size(); ++index) {
    state_->With(index, [](const TensorInfo&, const Location&) {});
  }
  std::vector<NamedTensor> all(infos.size());
  const auto read = [&](size_t index) { all[index] = {infos[index].name, Read(ctx, index)}; };

  // Threads share a large tensor's chunks anyway. This lets them share small or deflated tensors.
  constexpr uint64_t kWorthSharing = uint64_t{256} << 10;
  constexpr size_t kMostTasks = 256;
  if (!ctx.place().is_cpu() || state_->source->size() < kWorthSharing || infos.size() < 2) {
    for (size_t index = 0; index < infos.size(); ++index) read(index);
    return all;
  }
  const size_t step = CeilDiv(infos.size(), kMostTasks);
  ctx.thread_pool().ParallelFor(static_cast<int64_t>(CeilDiv(infos.size(), step)),
                                [&](size_t task) {
                                  const size_t end = std::min(infos.size(), (task + 1) * step);
                                  for (size_t index = task * step; index < end; ++index)
                                    read(index);
                                });
  return all;
}

DenseTensor TensorFile::ReadDense(const Context& ctx, size_t index) const {
  return state_->With(index, [&](const TensorInfo& info, const Location& location) {
    RefuseSelectedRows(info);
    return io::ReadValues(ctx, info, location);
  });
}

LoDTensor TensorFile::ReadLoDTensor(const Context& ctx, size_t index) const {
  return state_->With(index, [&](const TensorInfo& info, const Location& location) {
    RefuseSelectedRows(info);
    LoD lod = LoDAt(location);
    return LoDTensor(io::ReadValues(ctx, info, location), std::move(lod));
  });
}

SelectedRows TensorFile::ReadSelectedRows(const Context& ctx, size_t index) const {
  return state_->With(index, [&](const TensorInfo& info, const Location& location) {
    MixedVector<int64_t> rows = RowsAt(info, location);
    return SelectedRows(std::move(rows), io::ReadValues(ctx, info, location), info.height);
  });
}

LoD TensorFile::ReadLoD(size_t index) const {
  return state_->With(index,
                      [](const TensorInfo&, const Location& location) { return LoDAt(location); });
}

MixedVector<int64_t> TensorFile::ReadRows(size_t index) const {
  return state_->With(index, RowsAt);
}

}  // namespace loden

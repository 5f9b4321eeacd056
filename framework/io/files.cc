#include "loden/framework/io/files.h"

#include <unordered_set>

#include "loden/framework/copy.h"
#include "loden/framework/io/internal/atomic_file.h"
#include "loden/framework/io/internal/catalog.h"
#include "loden/framework/io/internal/contents.h"
#include "loden/framework/io/internal/errors.h"

namespace loden {
namespace {

using io::Outline;

bool IsNumPy(FileFormat format) { return format == FileFormat::kNpy || format == FileFormat::kNpz; }

bool Holds(FileFormat format, DataType dtype) {
  if (format == FileFormat::kPaddle) return io::PaddleDataType(dtype) >= 0;
  return !(IsNumPy(format) ? io::NpyDataType(dtype) : io::SafetensorsDataType(dtype)).empty();
}

FileFormat FormatToSave(const std::string& path, const SaveOptions& options) {
  const std::optional<FileFormat> format = options.format ? options.format : FormatOfPath(path);
  LODEN_REQUIRE(
      format, kInvalidArgument,
      "name a format, or end the path in .safetensors, .npy, .npz, .pdiparams or .pdtensor");
  return *format;
}

void CheckTensor(const Outline& tensor, FileFormat format) {
  const TensorInfo& info = tensor.info;
  LODEN_REQUIRE(Holds(format, info.dtype), kInvalidArgument, "the ", NameOf(format),
                " format has no dtype ", info.dtype);
  const bool sparse = info.kind == TensorKind::kSelectedRows;
  LODEN_REQUIRE(!IsNumPy(format) || (!sparse && tensor.lod.depth() == 0), kInvalidArgument, "the ",
                NameOf(format), " format would lose its ", sparse ? "row numbers" : "LoD");
  if (sparse) io::CheckRows(tensor.rows.HostRead(), info.height);
}

void Check(const io::Contents& contents, FileFormat format) {
  const SaveOptions& options = contents.options();
  LODEN_REQUIRE(format != FileFormat::kShardIndex, kInvalidArgument,
                "sharded checkpoints can only be read");
  LODEN_REQUIRE(options.metadata.empty() || format == FileFormat::kSafetensors, kInvalidArgument,
                "the ", NameOf(format), " format has no metadata");
  LODEN_REQUIRE(!options.compress || format == FileFormat::kNpz, kInvalidArgument, "the ",
                NameOf(format), " format has no compression");
  LODEN_REQUIRE(!contents.tensors().empty() || format == FileFormat::kSafetensors ||
                    format == FileFormat::kNpz,
                kInvalidArgument, "the ", NameOf(format), " format needs at least one tensor");
  std::unordered_set<std::string_view> names(contents.tensors().size());
  for (const Outline& tensor : contents.tensors()) {
    const std::string& name = tensor.info.name;
    LODEN_REQUIRE(names.insert(name).second, kInvalidArgument, "two tensors are named ",
                  io::Quoted(name));
    io::AboutTensor(name, [&] { CheckTensor(tensor, format); });
  }
}

void Write(io::Contents& contents, FileFormat format, io::Sink& sink) {
  if (!contents.options().compress) sink.Reserve(contents.value_bytes());
  if (format == FileFormat::kSafetensors) io::WriteSafetensors(contents, sink);
  if (format == FileFormat::kNpy) io::WriteNpy(contents, sink);
  if (format == FileFormat::kNpz) io::WriteNpz(contents, sink);
  if (format == FileFormat::kPaddle) io::WritePaddle(contents, sink);
  sink.Finish();
}

void WriteFile(const Context& ctx, const std::string& path, std::span<const Outline> outlines,
               FunctionRef<DenseTensor(size_t)> values, const SaveOptions& options) {
  io::AboutFile(path, [&] {
    const FileFormat format = FormatToSave(path, options);
    io::Contents contents(ctx, outlines, values, options);
    Check(contents, format);
    io::AtomicFile file(path, options.sync);
    Write(contents, format, file);
  });
}

std::vector<Outline> OutlinesOf(const std::vector<NamedTensor>& tensors) {
  std::vector<Outline> outlines;
  outlines.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) {
    const DenseTensor& values = DenseValues(tensor);
    Outline& outline = outlines.emplace_back(
        TensorInfo{.name = name.empty() ? std::to_string(outlines.size()) : name,
                   .kind = static_cast<TensorKind>(tensor.index()),
                   .dtype = values.dtype(),
                   .shape = values.shape()});
    if (const auto* ragged = std::get_if<LoDTensor>(&tensor)) outline.lod = ragged->lod();
    if (const auto* sparse = std::get_if<SelectedRows>(&tensor)) {
      outline.rows = sparse->rows();
      outline.info.height = sparse->height();
    }
  }
  return outlines;
}

// One that holds every value, or the same if there is none.
DataType Widened(DataType dtype) {
  if (dtype == DataType::kUInt16) return DataType::kInt32;
  if (dtype == DataType::kUInt32) return DataType::kInt64;
  if (dtype == DataType::kBFloat16) return DataType::kFloat32;
  return IsFloatingPoint(dtype) && SizeOf(dtype) == 1 ? DataType::kFloat16 : dtype;
}

}  // namespace

std::vector<NamedTensor> LoadTensors(const Context& ctx, const std::string& path,
                                     const OpenOptions& options) {
  return TensorFile::Open(path, options).ReadAll(ctx);
}

std::vector<NamedTensor> LoadTensors(const Context& ctx, std::istream& stream,
                                     const OpenOptions& options) {
  return TensorFile::Open(stream, options).ReadAll(ctx);
}

std::vector<NamedTensor> MapTensors(const std::string& path, const OpenOptions& options) {
  return TensorFile::Map(path, options).ReadAll(Context());
}

void SaveTensors(const Context& ctx, const std::string& path,
                 const std::vector<NamedTensor>& tensors, const SaveOptions& options) {
  WriteFile(
      ctx, path, OutlinesOf(tensors),
      [&](size_t index) { return DenseValues(tensors[index].tensor); }, options);
}

void SaveTensors(const Context& ctx, std::ostream& stream, const std::vector<NamedTensor>& tensors,
                 const SaveOptions& options) {
  io::AboutFile(io::kStreamName, [&] {
    const FileFormat format = options.format.value_or(FileFormat::kSafetensors);
    const std::vector<Outline> outlines = OutlinesOf(tensors);
    const auto values = [&](size_t index) { return DenseValues(tensors[index].tensor); };
    io::Contents contents(ctx, outlines, values, options);
    Check(contents, format);
    io::StreamSink sink(stream);
    Write(contents, format, sink);
  });
}

void ConvertFile(const TensorFile& file, const std::string& path, const ConvertOptions& options) {
  const Context cpu;
  const FileFormat format = io::AboutFile(path, [&] { return FormatToSave(path, options.save); });
  std::vector<size_t> chosen;
  chosen.reserve(options.names.size());
  for (const std::string& name : options.names) chosen.push_back(file.IndexOf(name));
  for (size_t index = 0; options.names.empty() && index < file.tensors().size(); ++index) {
    chosen.push_back(index);
  }

  std::vector<Outline> outlines;
  for (const size_t index : chosen) {
    Outline& outline = outlines.emplace_back(file.tensors()[index]);
    TensorInfo& info = outline.info;
    if (info.kind == TensorKind::kSelectedRows) {
      outline.rows = file.ReadRows(index);
    } else if (options.drop_lod && info.unsupported.empty()) {
      info.kind = TensorKind::kDense;
    } else {
      outline.lod = file.ReadLoD(index);  // It also throws for a tensor that cannot be read.
    }
    if (options.widen && !Holds(format, info.dtype)) info.dtype = Widened(info.dtype);
  }
  const auto values = [&](size_t position) {
    const TensorInfo& info = outlines[position].info;
    const size_t index = chosen[position];
    return Cast(cpu,
                info.kind == TensorKind::kDense ? file.ReadDense(cpu, index)
                                                : DenseValues(file.Read(cpu, index)),
                info.dtype);
  };
  SaveOptions save = options.save;
  if (format == FileFormat::kSafetensors) save.metadata.insert_range(file.metadata());
  WriteFile(cpu, path, outlines, values, save);
}

}  // namespace loden

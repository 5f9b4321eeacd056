#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <limits>
#include <numeric>
#include <ostream>
#include <tuple>

#include "loden/framework/io/internal/errors.h"
#include "loden/framework/io/internal/pieces.h"
#include "loden/framework/io/internal/zip.h"
#include "loden/tools/cli/commands.h"

namespace loden::cli {
namespace {

using Row = std::array<std::string, 5>;

std::string ShapeText(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += (text.empty() ? "" : "x") + std::to_string(extent);
  return text.empty() ? "scalar" : text;
}

std::string Offsets(const LoD& lod) {
  std::string text = StrCat(lod);
  std::erase(text, ' ');
  return lod.depth() == 0 ? "-" : text;
}

std::string Checksum(const Context& cpu, const DenseTensor& values) {
  uint32_t crc = 0;
  io::ReadInPieces(cpu, values,
                   [&](std::span<const std::byte> piece) { crc = io::Crc32(piece, crc); });
  return std::format("{:08x}", crc);
}

// "2 > 3 > 9 rows, longest 4": how many sequences each level has.
std::string Grouping(const TensorInfo& info, const LoD& lod) {
  if (info.kind == TensorKind::kSelectedRows) {
    return std::format("{} selected rows of {}", info.shape[0], info.height);
  }
  if (lod.depth() == 0) return "-";
  std::string text;
  for (int level = 0; level < lod.depth(); ++level) {
    text += std::format("{} > ", lod.sequence_count(level));
  }
  const bool fits = info.shape.rank() > 0 && info.shape[0] == lod.row_count();
  return std::format("{}{} rows, longest {}{}", text, lod.row_count(), lod.max_length(),
                     fits ? "" : " (does not match the shape)");
}

// What is compared: integers stay exact, and a complex number gives its magnitude.
template <typename T>
auto Ordered(T value) {
  if constexpr (ComplexType<T>) {
    return std::abs(value);
  } else {
    return +static_cast<ComputeType<T>>(value);
  }
}

template <typename T>
std::string RangeOf(const Context& cpu, const DenseTensor& values) {
  using Limits = std::numeric_limits<decltype(Ordered(T()))>;
  auto low = Limits::has_infinity ? Limits::infinity() : Limits::max();
  auto high = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  int64_t nans = 0;
  io::ReadInPieces(cpu, values, [&](std::span<const std::byte> piece) {
    auto [least, most, unordered] = std::tuple(low, high, nans);  // So that they stay in registers.
    for (const T element :
         std::span(reinterpret_cast<const T*>(piece.data()), piece.size() / sizeof(T))) {
      const auto value = Ordered(element);
      least = std::min(least, value);
      most = std::max(most, value);
      if constexpr (Limits::has_quiet_NaN) unordered += std::isnan(value) ? 1 : 0;
    }
    std::tie(low, high, nans) = std::tuple(least, most, unordered);
  });
  if (nans == values.numel()) return nans == 0 ? "-" : "all NaN";
  return std::format("{}{} to {}{}", ComplexType<T> ? "magnitude " : "", low, high,
                     nans == 0 ? "" : std::format(", {} NaN", nans));
}

std::string Range(const Context& cpu, const DenseTensor& values) {
  return VisitDataType(values.dtype(),
                       [&]<typename T>(TypeTag<T>) { return RangeOf<T>(cpu, values); });
}

Row Describe(const TensorFile& file, size_t index, bool tsv) {
  const Context cpu;
  const TensorInfo& info = file.tensors()[index];
  const DenseTensor values = info.kind == TensorKind::kSelectedRows
                                 ? file.ReadSelectedRows(cpu, index).values()
                                 : file.ReadDense(cpu, index);
  const LoD lod = file.ReadLoD(index);
  return {io::Escaped(info.name), std::string(NameOf(info.dtype)), ShapeText(info.shape),
          tsv ? Offsets(lod) : Grouping(info, lod),
          tsv ? Checksum(cpu, values) : Range(cpu, values)};
}

// A JSON object has no order that other tools keep, so those formats go by name.
std::vector<size_t> ListingOrder(const TensorFile& file) {
  std::vector<size_t> order(file.tensors().size());
  std::ranges::iota(order, 0);
  if (file.format() == FileFormat::kSafetensors || file.format() == FileFormat::kShardIndex) {
    std::ranges::sort(order, {},
                      [&](size_t index) -> std::string_view { return file.tensors()[index].name; });
  }
  return order;
}

void PrintTabSeparated(const std::vector<Row>& rows, std::ostream& out) {
  for (const Row& row : rows) {
    for (const std::string& cell : row) out << cell << (&cell == &row.back() ? '\n' : '\t');
  }
}

void PrintAligned(const std::vector<Row>& rows, std::ostream& out) {
  constexpr size_t kWidest = 80;  // One very long name must not widen every line.
  std::array<size_t, 4> widths = {};
  for (const Row& row : rows) {
    for (size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], std::min(row[column].size(), kWidest));
    }
  }
  for (const Row& row : rows) {
    for (size_t column = 0; column < widths.size(); ++column) {
      out << std::format("{:{}}  ", row[column], widths[column]);
    }
    out << row.back() << '\n';
  }
}

}  // namespace

int Inspect(const Arguments& arguments, const Console& console) {
  const bool tsv = arguments.Has("--tsv");
  const TensorFile file = OpenInput(arguments, console);
  std::vector<Row> rows = {{"tensor", "dtype", "shape", "lod", tsv ? "crc32" : "range"}};
  std::string failures;
  for (const size_t index : ListingOrder(file)) {
    try {
      rows.push_back(Describe(file, index, tsv));
    } catch (const Error& error) {
      failures += StrCat("loden: ", error.what(), '\n');
    }
  }
  (tsv ? PrintTabSeparated : PrintAligned)(rows, console.out);
  console.out.flush();
  console.err << failures;
  return failures.empty() ? 0 : 1;
}

}  // namespace loden::cli

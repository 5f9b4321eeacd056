#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <ostream>
#include <string>
#include <vector>

#include "loden/core/backend.h"
#include "loden/framework/creation.h"
#include "loden/framework/lod_tensor.h"

namespace loden {
namespace {

// A tensor with more than kMaxElements shows only the first and last kEdge of each long axis.
constexpr int64_t kMaxElements = 1000;
constexpr int64_t kEdge = 3;

bool IsElided(int64_t extent, bool summarize) { return summarize && extent > 2 * kEdge; }

// With the fewest digits that tell it from its neighbours in its own type.
template <typename T>
std::string Format(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (ComplexType<T>) {
    const std::string imaginary = Format(value.imag());
    return StrCat(Format(value.real()), imaginary.starts_with('-') ? "" : "+", imaginary, 'j');
  } else if constexpr (NarrowFloat<T>) {
    std::array<char, 32> text{};
    float rounded = value;
    for (int digits = 1; digits <= 5; ++digits) {
      const char* end = std::to_chars(text.begin(), text.end(), static_cast<float>(value),
                                      std::chars_format::general, digits)
                            .ptr;
      std::from_chars(text.data(), end, rounded);
      // Every large number would round to a type's saturated value.
      if (T(rounded).bits == value.bits && std::abs(rounded - value) <= std::abs(value) / 16) break;
    }
    return Format(rounded);
  } else {
    if (value != value) return "nan";  // NOLINT(misc-redundant-expression): whatever its sign.
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
  }
}

// Copies only what will be shown, so a huge tensor on a device costs a few small downloads.
void CopyCorners(const Context& cpu, const DenseTensor& to, const DenseTensor& from, int axis) {
  if (axis == from.rank()) return Copy(cpu, to, from);
  if (to.extent(axis) == from.extent(axis)) return CopyCorners(cpu, to, from, axis + 1);
  CopyCorners(cpu, to.Slice(axis, 0, kEdge), from.Slice(axis, 0, kEdge), axis + 1);
  CopyCorners(cpu, to.Slice(axis, kEdge, 2 * kEdge), from.Slice(axis, -kEdge, from.extent(axis)),
              axis + 1);
}

std::vector<std::string> FormatShown(const DenseTensor& tensor, bool summarize) {
  Dims shown = tensor.shape().dims();
  for (int axis = 0; axis < shown.size(); ++axis) {
    if (IsElided(shown[axis], summarize)) shown[axis] = 2 * kEdge;
  }
  const Context cpu;
  const DenseTensor corners = Empty(cpu, shown, tensor.dtype());
  CopyCorners(cpu, corners, tensor, 0);
  std::vector<std::string> cells;
  VisitDataType(tensor.dtype(), [&]<typename T>(TypeTag<T>) {
    for (const T value : corners.HostRead<T>()) cells.push_back(Format(value));
  });
  return cells;
}

// Prints `count` items in brackets, on one line or one under another.
void PrintList(std::ostream& out, int64_t count, bool summarize, const std::string& separator,
               FunctionRef<void(int64_t)> print_item) {
  out << '[';
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) out << separator;
    if (i == kEdge && IsElided(count, summarize)) {
      out << "..." << separator;
      i = count - kEdge;
    }
    print_item(i);
  }
  out << ']';
}

std::string NewLines(int lines, int indent) {
  return ',' + std::string(lines, '\n') + std::string(indent, ' ');
}

class DensePrinter {
 public:
  DensePrinter(std::ostream& out, const DenseTensor& tensor, bool summarize, int indent)
      : out_(out),
        shape_(tensor.shape()),
        summarize_(summarize),
        indent_(indent),
        cells_(FormatShown(tensor, summarize)) {
    for (const std::string& cell : cells_) width_ = std::max(width_, cell.size());
  }

  void Print(int axis = 0) {
    if (axis == shape_.rank()) {
      const std::string& cell = cells_[next_++];
      out_ << std::string(width_ - cell.size(), ' ') << cell;
      return;
    }
    const int inner_axes = shape_.rank() - axis - 1;
    PrintList(out_, shape_[axis], summarize_,
              inner_axes == 0 ? ", " : NewLines(inner_axes, indent_ + axis + 1),
              [&](int64_t /*index*/) { Print(axis + 1); });
  }

 private:
  std::ostream& out_;
  Shape shape_;
  bool summarize_;
  int indent_;
  std::vector<std::string> cells_;
  size_t next_ = 0;
  size_t width_ = 0;
};

void PrintDense(std::ostream& out, const DenseTensor& tensor, bool summarize, int indent) {
  if (!tensor.place().backend().traits().holds_data) {
    out << tensor.dtype() << tensor.shape();
  } else if (tensor.numel() == 0) {
    out << "[]";
  } else {
    DensePrinter(out, tensor, summarize, indent).Print();
  }
}

// The entries [first, last) of a level; past the last level, they are rows.
void PrintSequences(std::ostream& out, const LoDTensor& tensor, bool summarize, int level,
                    int64_t first, int64_t last) {
  if (level == tensor.lod().depth()) {
    return PrintDense(out, tensor.values().Slice(0, first, last), summarize, level);
  }
  const LoD::Level& offsets = tensor.lod().offsets(level);
  PrintList(out, last - first, summarize, NewLines(1, level + 1), [&](int64_t i) {
    PrintSequences(out, tensor, summarize, level + 1, offsets[first + i], offsets[first + i + 1]);
  });
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const DenseTensor& tensor) {
  PrintDense(out, tensor, tensor.numel() > kMaxElements, 0);
  return out;
}

std::ostream& operator<<(std::ostream& out, const SelectedRows& tensor) {
  const MixedVector<int64_t>& rows = tensor.rows();
  out << "rows";
  if (tensor.place().backend().traits().holds_data) {
    out << ' ';
    PrintList(out, std::ssize(rows), rows.size() > kMaxElements, ", ",
              [&](int64_t i) { out << rows[i]; });
  }
  return out << " of " << tensor.height() << ":\n" << tensor.values();
}

std::ostream& operator<<(std::ostream& out, const LoDTensor& tensor) {
  if (tensor.lod().depth() == 0) return out << tensor.values();
  bool summarize = tensor.values().numel() > kMaxElements;
  for (int level = 0; level < tensor.lod().depth(); ++level) {
    summarize |= tensor.lod().sequence_count(level) > kMaxElements;
  }
  const bool fetch_whole = !summarize && tensor.place().backend().traits().holds_data;
  PrintSequences(out, fetch_whole ? To(Context(), tensor) : tensor, summarize, 0, 0,
                 tensor.lod().sequence_count(0));
  return out;
}

}  // namespace loden

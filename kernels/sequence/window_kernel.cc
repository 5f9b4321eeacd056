#include <algorithm>
#include <tuple>
#include <utility>

#include "loden/framework/patterns/for_each.h"
#include "loden/kernels/dense/elementwise.h"
#include "loden/kernels/dense/matmul.h"
#include "loden/kernels/dense/stock_reducers.h"
#include "loden/kernels/sequence/runs.h"

namespace loden::rearranging {
namespace {

struct Window {
  static Window Checked(int64_t start, int64_t length) {
    constexpr int64_t kFar = int64_t{1} << 61;  // So that no position overflows.
    LODEN_REQUIRE(0 < length && length <= kFar, kInvalidArgument, "a window cannot have ", length,
                  " rows");
    LODEN_REQUIRE(-kFar <= start && start <= kFar, kOutOfRange, "a window cannot start ", start,
                  " rows away");
    return {start, length};
  }

  // The rows whose windows hold a given row.
  Window Mirrored() const { return {1 - start - length, length}; }

  int64_t start;
  int64_t length;
};

struct RowsInWindow {
  LODEN_HOST_DEVICE RowRun operator()(int64_t sequence, int64_t position) const {
    const int64_t lead = position + start < 0 ? -(position + start) : 0;
    const int64_t first = offsets[sequence] + position + start + lead;
    return {first, offsets[sequence + 1] - first, lead};
  }

  const int64_t* offsets;
  int64_t start;
};

// The windows of as many rows as `shape` holds, from the row `first` on.
DenseTensor Windows(const Context& ctx, const DenseTensor& values, const LoD& lod, Window window,
                    int64_t first, const Shape& shape, double pad_value = 0) {
  Launch launch(ctx);
  const Segments sequences = ReadSequences(launch, lod);
  return CopyRunPerEntry(launch, values, {sequences, window.length, first}, shape,
                         RowsInWindow{sequences.offsets, window.start}, {.fill = pad_value});
}

LoDTensor Enumerate(const Context& ctx, const LoDTensor& x, int64_t length, double pad_value,
                    int64_t start) {
  RequireSequences(x.lod());
  const Window window = Window::Checked(start, length);
  const Shape shape = ShapeOfRows(x.values(), x.lod().row_count(), length);
  return {Windows(ctx, x.values(), x.lod(), window, 0, shape, pad_value), x.lod()};
}

// Lists the places among all the windows' rows that may hold each row.
struct FindCopies {
  LODEN_HOST_DEVICE void operator()(SegmentRow at, int64_t place) const {
    const int64_t shift = window.start + place;
    const int64_t length = offsets[at.segment + 1] - offsets[at.segment];
    const bool inside = static_cast<uint64_t>(at.position - shift) < static_cast<uint64_t>(length);
    copies[at.row * window.length + place] =
        inside ? (at.row - shift) * window.length + place : RowReader<float>::kNoPadding;
  }

  const int64_t* offsets;
  Window window;
  int64_t* copies;
};

template <typename T>
LoDTensor EnumerateGrad(const Context& ctx, const LoDTensor& dy, int64_t start) {
  Launch launch(ctx);
  const Segments sequences = ReadSequences(launch, dy.lod());
  const Shape& shape = dy.values().shape();
  LODEN_REQUIRE(shape.rank() >= 2, kInvalidArgument,
                "'dy' must be [rows, length, ...], not of shape ", shape);
  const FindCopies find{sequences.offsets, Window::Checked(start, shape[1]),
                        launch.Scratch<int64_t>({shape[0], shape[1]})};
  ForEachInSegments(launch, sequences, shape[0], shape[1], find);

  const DenseTensor windows = JoinLeadingAxes(ctx, dy.values());
  const DenseTensor zeros = Zeros(ctx, {WidthOf(windows)}, dy.dtype());
  RowReader<T> copies = Rows(ctx, windows).Read<T>(launch);
  copies.ids = find.copies;
  copies.zeros = launch.Read<T>(zeros);
  return {ReduceSegments<T>(launch, ScaledSum<ComputeType<T>>(), copies,
                            {nullptr, shape[0], shape[1]}, shape.dims().Without(1)),
          dy.lod()};
}

// Returns the width of a row of `x`.
int64_t CheckFilter(const LoDTensor& x, const DenseTensor& filter, Window window) {
  RequireSequences(x.lod());
  filter.RequireDataType(x.dtype());
  const int64_t width = WidthOf(x.values());
  const int64_t depth = Shape{window.length, width}.numel();
  LODEN_REQUIRE(filter.rank() == 2 && filter.extent(0) == depth, kInvalidArgument,
                "for windows of ", window.length, " rows of ", width, " the filter must be [",
                depth, ", n], not of shape ", filter.shape());
  return width;
}

// Calls `use(first, last, windows)` for blocks of rows, each row's window being a row of a matrix.
// A block is small enough to stay in the CPU's cache, or large enough to fill a device.
template <typename Use>
void ForEachBlockOfWindows(const Context& ctx, const DenseTensor& values, const LoD& lod,
                           Window window, const Use& use) {
  constexpr int64_t kFewestRows = 512;  // With fewer, reading the filter would take the time.
  const int64_t block_elements = ctx.place().is_cpu() ? 1 << 19 : 1 << 24;
  const int64_t depth = Shape{window.length, WidthOf(values)}.numel();
  const int64_t block = std::max(kFewestRows, block_elements / std::max<int64_t>(depth, 1));
  const int64_t rows = lod.row_count();
  const DenseTensor packed = Contiguous(ctx, values);
  for (int64_t first = 0; first < rows; first += block) {
    const int64_t count = std::min(block, rows - first);
    use(first, first + count, Windows(ctx, packed, lod, window, first, {count, depth}));
  }
}

LoDTensor Conv(const Context& ctx, const LoDTensor& x, const DenseTensor& filter, int64_t start,
               int64_t length) {
  const Window window = Window::Checked(start, length);
  CheckFilter(x, filter, window);
  filter.RequirePlace(ctx.place());
  const DenseTensor y = Empty(ctx, {x.lod().row_count(), filter.extent(1)}, x.dtype());
  ForEachBlockOfWindows(ctx, x.values(), x.lod(), window,
                        [&](int64_t first, int64_t last, const DenseTensor& windows) {
                          MatMul(ctx, windows, filter, false, false, y.Slice(0, first, last));
                        });
  return {y, x.lod()};
}

// [length, a, b] with its first axis reversed and the others swapped, as [length * b, a].
DenseTensor MirrorFilter(const Context& ctx, const DenseTensor& filter, int64_t length, int64_t a,
                         int64_t b) {
  const DenseTensor packed = Contiguous(ctx, filter);
  const DenseTensor mirrored(packed.storage(), packed.dtype(), {length, b, a}, {-a * b, 1, b},
                             packed.offset() + (length - 1) * a * b);
  return Contiguous(ctx, mirrored).Reshape({length * b, a});
}

// Both gradients are products with the mirrored windows of `dy`, so nothing is scattered.
std::tuple<LoDTensor, DenseTensor> ConvGrad(const Context& ctx, const DenseTensor& dy,
                                            const LoDTensor& x, const DenseTensor& filter,
                                            int64_t start, int64_t length) {
  const Window window = Window::Checked(start, length);
  const int64_t width = CheckFilter(x, filter, window);
  const int64_t rows = x.lod().row_count();
  const int64_t n = filter.extent(1);
  dy.RequireDataType(x.dtype());
  LODEN_REQUIRE(dy.shape() == Shape({rows, n}), kInvalidArgument, "'dy' must have shape ",
                Shape({rows, n}), ", not ", dy.shape());
  const DataType wide = x.dtype() == DataType::kFloat64 ? x.dtype() : DataType::kFloat32;
  const DenseTensor mirrored = MirrorFilter(ctx, filter, length, width, n);
  const DenseTensor inputs = Contiguous(ctx, x.values()).Reshape({rows, width});
  const DenseTensor dx = Empty(ctx, inputs.shape(), x.dtype());
  DenseTensor total = rows == 0 ? Zeros(ctx, mirrored.shape(), wide) : DenseTensor();
  ForEachBlockOfWindows(ctx, dy, x.lod(), window.Mirrored(),
                        [&](int64_t first, int64_t last, const DenseTensor& windows) {
                          MatMul(ctx, windows, mirrored, false, false, dx.Slice(0, first, last));
                          const DenseTensor part =
                              MatMul(ctx, Cast(ctx, windows, wide),
                                     Cast(ctx, inputs.Slice(0, first, last), wide), true);
                          total = first == 0 ? part : Add(ctx, total, part);
                        });
  return {LoDTensor(dx.Reshape(x.values().shape().dims()), x.lod()),
          Cast(ctx, MirrorFilter(ctx, total, length, n, width), x.dtype())};
}

LODEN_REGISTER_UNTYPED_KERNEL("sequence_enumerate", Enumerate, AllTypes, "x", "length",
                              Parameter("pad_value", 0.0), Parameter("start", 0));
LODEN_REGISTER_KERNEL("sequence_enumerate_grad", EnumerateGrad, FloatTypes, "dy",
                      Parameter("start", 0));
LODEN_REGISTER_UNTYPED_KERNEL("sequence_conv", Conv, FloatTypes, "x", "filter", "start", "length");
LODEN_REGISTER_UNTYPED_KERNEL("sequence_conv_grad", ConvGrad, FloatTypes, "dy", "x", "filter",
                              "start", "length");

}  // namespace
}  // namespace loden::rearranging

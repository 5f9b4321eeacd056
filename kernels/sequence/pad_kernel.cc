#include <algorithm>
#include <optional>

#include "loden/framework/patterns/for_each.h"
#include "loden/kernels/sequence/runs.h"

namespace loden::rearranging {
namespace {

struct WholeSequence {
  LODEN_HOST_DEVICE RowRun operator()(int64_t i) const {
    return {offsets[i], offsets[i + 1] - offsets[i]};
  }

  const int64_t* offsets;
};

struct RowAtStep {
  LODEN_HOST_DEVICE RowRun operator()(int64_t step, int64_t i) const {
    return {offsets[i] + step, offsets[i + 1] - offsets[i] - step};
  }

  const int64_t* offsets;
};

DenseTensor Pad(const Context& ctx, const LoDTensor& x, std::optional<int64_t> given_length,
                double value, const std::optional<DenseTensor>& row, bool time_major) {
  Launch launch(ctx);
  const auto [offsets, count, longest] = ReadSequences(launch, x.lod());
  const int64_t length = given_length.value_or(longest);
  LODEN_REQUIRE(length >= longest, kInvalidArgument, "cannot pad to ", length,
                " rows: the longest sequence has ", longest);
  const RunOptions options{.fill = value, .fill_row = row ? &*row : nullptr};
  if (time_major) {
    return CopyRunPerEntry(launch, x.values(), {{nullptr, length, count}},
                           ShapeOfRows(x.values(), length, count), RowAtStep{offsets}, options);
  }
  return CopyRuns(launch, x.values(), {nullptr, count, length},
                  ShapeOfRows(x.values(), count, length), WholeSequence{offsets}, options);
}

DenseTensor UnpadGrad(const Context& ctx, const LoDTensor& dy, int64_t length, bool time_major) {
  return Pad(ctx, dy, length, 0, {}, time_major);
}

struct FromEveryNthRow {
  LODEN_HOST_DEVICE RowRun operator()(int64_t i) const { return {i * n}; }

  int64_t n;
};

LoDTensor Unpad(const Context& ctx, const DenseTensor& padded, const LoD& lod, bool time_major) {
  Launch launch(ctx);
  const Segments sequences = ReadSequences(launch, lod);
  const Shape& shape = padded.shape();
  const int time_axis = time_major ? 0 : 1;
  LODEN_REQUIRE(shape.rank() >= 2 && shape[1 - time_axis] == sequences.count &&
                    shape[time_axis] >= sequences.max_length,
                kInvalidArgument, "shape ", shape, " does not hold ", sequences.count,
                " sequences of up to ", sequences.max_length, " rows as ",
                time_major ? "[length, sequences, ...]" : "[sequences, length, ...]");
  const DenseTensor rows = JoinLeadingAxes(ctx, padded);
  return {CopyRuns(launch, rows, sequences, ShapeOfRows(rows, lod.row_count()),
                   FromEveryNthRow{time_major ? 1 : shape[1]}, {.step = time_major ? shape[1] : 1}),
          lod};
}

struct StoreLength {
  LODEN_HOST_DEVICE void operator()(int64_t i) const { lengths[i] = offsets[i + 1] - offsets[i]; }

  const int64_t* offsets;
  int64_t* lengths;
};

DenseTensor Lengths(const Context& ctx, const LoD& lod) {
  Launch launch(ctx);
  const Segments sequences = ReadSequences(launch, lod);
  DenseTensor lengths = Empty(ctx, {sequences.count}, DataType::kInt64);
  ForEach(launch, sequences.count, StoreLength{sequences.offsets, launch.Write<int64_t>(lengths)});
  return lengths;
}

struct StoreOne {
  LODEN_HOST_DEVICE void operator()(int64_t i) const { to[i] = one[i]; }

  std::byte* to;
  std::byte one[sizeof(Complex128)] = {};
};

// The one element that a mask repeats.
DenseTensor One(const Context& ctx, DataType dtype) {
  DenseTensor one = Empty(ctx, {1}, dtype);
  Launch launch(ctx);
  StoreOne store{static_cast<std::byte*>(launch.WriteBytes(one))};
  internal::RepeatValue(1, dtype, store.one);
  ForEach(launch, SizeOf(dtype), store);
  return one;
}

// Without `begins`, the ends are lengths.
struct OnesForLength {
  LODEN_HOST_DEVICE RowRun operator()(int64_t i) const {
    return {0, ends[i] - (begins == nullptr ? 0 : begins[i])};
  }

  const int64_t* begins;
  const int64_t* ends;
};

DenseTensor Mask(Launch& launch, Dims extents, const OnesForLength& ones, int64_t length,
                 DataType dtype) {
  LODEN_REQUIRE(length >= 0, kInvalidArgument, "a mask cannot have length ", length);
  const Segments runs{nullptr, Shape(extents).numel(), length};
  extents.push_back(length);
  return CopyRuns(launch, One(launch.context(), dtype), runs, extents, ones, {.step = 0});
}

DenseTensor MaskOfLoD(const Context& ctx, const LoD& lod, std::optional<int64_t> length,
                      DataType dtype) {
  Launch launch(ctx);
  const auto [offsets, count, longest] = ReadSequences(launch, lod);
  return Mask(launch, {count}, {offsets, offsets + 1}, length.value_or(longest), dtype);
}

DenseTensor MaskOfLengths(const Context& ctx, const DenseTensor& lengths, int64_t length,
                          DataType dtype) {
  const DenseTensor wide = Contiguous(ctx, Cast(ctx, lengths, DataType::kInt64));
  Launch launch(ctx);
  return Mask(launch, wide.shape().dims(), {nullptr, launch.Read<int64_t>(wide)}, length, dtype);
}

using LengthTypes = TypeList<int32_t, int64_t>;

LODEN_REGISTER_UNTYPED_KERNEL("sequence_pad", Pad, AllTypes, "x", "length", Parameter("value", 0.0),
                              "row", Parameter("time_major", false));
LODEN_REGISTER_UNTYPED_KERNEL("sequence_pad_grad", Unpad, AllTypes, "dy", "lod",
                              Parameter("time_major", false));
LODEN_REGISTER_UNTYPED_KERNEL("sequence_unpad", Unpad, AllTypes, "padded", "lod",
                              Parameter("time_major", false));
LODEN_REGISTER_UNTYPED_KERNEL("sequence_unpad_grad", UnpadGrad, AllTypes, "dy", "length",
                              Parameter("time_major", false));
// A call with no tensor and no dtype looks for float32's kernel.
LODEN_REGISTER_UNTYPED_KERNEL("sequence_lengths", Lengths, TypeList<float>, "lod");
LODEN_REGISTER_UNTYPED_KERNEL("sequence_mask", MaskOfLoD, AllTypes, "lod", "length",
                              Parameter("dtype", DataType::kBool));
LODEN_REGISTER_UNTYPED_KERNEL("length_mask", MaskOfLengths, LengthTypes, "lengths", "length",
                              Parameter("dtype", DataType::kBool));

}  // namespace
}  // namespace loden::rearranging

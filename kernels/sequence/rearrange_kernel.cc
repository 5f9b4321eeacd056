// The operators that keep each row in its sequence.

#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "loden/framework/patterns/cpu/offsets.h"
#include "loden/kernels/sequence/runs.h"

namespace loden::rearranging {
namespace {

struct FromLastRow {
  LODEN_HOST_DEVICE RowRun operator()(int64_t i) const { return {offsets[i + 1] - 1}; }

  const int64_t* offsets;
};

LoDTensor Reverse(const Context& ctx, const LoDTensor& x) {
  Launch launch(ctx);
  const Segments sequences = ReadSequences(launch, x.lod());
  return {CopyRuns(launch, x.values(), sequences, x.values().shape(),
                   FromLastRow{sequences.offsets}, {.step = -1}),
          x.lod()};
}

void RequireOneEach(size_t count, const LoD& lod, const char* what) {
  RequireSequences(lod);
  LODEN_REQUIRE(std::cmp_equal(count, lod.sequence_count()), kInvalidArgument, "there are ", count,
                " ", what, " for ", lod.sequence_count(), " sequences");
}

void RequireInside(const int64_t* offsets, int64_t i, int64_t position, int64_t length) {
  const int64_t whole = offsets[i + 1] - offsets[i];
  LODEN_REQUIRE(position >= 0 && length >= 0 && length <= whole - position, kOutOfRange, length,
                " rows from position ", position, " do not fit in sequence ", i, ", which has ",
                whole);
}

LoDTensor Slice(const Context& ctx, const LoDTensor& x, const std::vector<int64_t>& positions,
                const std::vector<int64_t>& lengths) {
  RequireOneEach(positions.size(), x.lod(), "offsets");
  RequireOneEach(lengths.size(), x.lod(), "lengths");
  const int64_t* offsets = x.lod().offsets().data();
  const Table firsts = Tabulate(std::ssize(lengths), [&](int64_t i) {
    RequireInside(offsets, i, positions[i], lengths[i]);
    return offsets[i] + positions[i];
  });
  const Table sliced = SumLengths(std::ssize(lengths), [&](int64_t i) { return lengths[i]; });
  return {CopyListedRuns(ctx, x.values(), sliced, firsts),
          x.lod().WithoutLastLevel().WithLastLevel(sliced)};
}

struct AtPosition {
  LODEN_HOST_DEVICE RowRun operator()(int64_t i) const {
    return {offsets[i], offsets[i + 1] - offsets[i], positions[i]};
  }

  const int64_t* offsets;
  const int64_t* positions;
};

LoDTensor SliceGrad(const Context& ctx, const LoDTensor& dy, const LoD& lod,
                    const std::vector<int64_t>& positions) {
  RequireOneEach(positions.size(), lod, "offsets");
  RequireSequences(dy.lod(), "'dy'");
  RequireOneEach(dy.lod().sequence_count(), lod, "slices");
  const int64_t* offsets = lod.offsets().data();
  const int64_t* sliced = dy.lod().offsets().data();
  const Table leads = Tabulate(std::ssize(positions), [&](int64_t i) {
    RequireInside(offsets, i, positions[i], sliced[i + 1] - sliced[i]);
    return positions[i];
  });
  Launch launch(ctx);
  return {CopyRuns(launch, dy.values(), ReadSequences(launch, lod),
                   ShapeOfRows(dy.values(), lod.row_count()),
                   AtPosition{launch.Read(dy.lod().offsets()), launch.Read(leads)}),
          lod};
}

LoDTensor Reshape(const Context& ctx, const LoDTensor& x, int64_t width) {
  RequireSequences(x.lod());
  LODEN_REQUIRE(width > 0, kInvalidArgument, "rows cannot have width ", width);
  const DenseTensor& values = x.values();
  const int64_t old_width = WidthOf(values);
  LoD lod = x.lod();
  if (width != old_width) {
    const std::span<const int64_t> offsets = lod.offsets().HostRead();
    const int64_t common = std::gcd(old_width, width);
    Table scaled;
    const bool whole = cpu::ScaleOffsets(scaled.HostOverwrite(offsets.size()).data(), offsets,
                                         width / common, old_width / common);
    for (size_t i = 1; !whole && i < offsets.size(); ++i) {
      const int64_t elements = (offsets[i] - offsets[i - 1]) * old_width;
      LODEN_REQUIRE(elements % width == 0, kInvalidArgument, "sequence ", i - 1, " has ", elements,
                    " elements, which do not make whole rows of ", width);
    }
    lod = lod.WithoutLastLevel().WithLastLevel(scaled);
  }
  const int64_t rows = lod.row_count();
  return {Contiguous(ctx, values).Reshape({rows, width}), std::move(lod)};
}

LoDTensor ReshapeGrad(const Context& ctx, const DenseTensor& dy, const LoDTensor& x) {
  return {Contiguous(ctx, dy).Reshape(x.values().shape().dims()), x.lod()};
}

LODEN_REGISTER_UNTYPED_KERNEL("sequence_reverse", Reverse, AllTypes, "x");
LODEN_REGISTER_UNTYPED_KERNEL("sequence_reverse_grad", Reverse, AllTypes, "dy");
LODEN_REGISTER_UNTYPED_KERNEL("sequence_slice", Slice, AllTypes, "x", "offsets", "lengths");
LODEN_REGISTER_UNTYPED_KERNEL("sequence_slice_grad", SliceGrad, AllTypes, "dy", "lod", "offsets");
LODEN_REGISTER_UNTYPED_KERNEL("sequence_reshape", Reshape, AllTypes, "x", "width");
LODEN_REGISTER_UNTYPED_KERNEL("sequence_reshape_grad", ReshapeGrad, AllTypes, "dy", "x");

}  // namespace
}  // namespace loden::rearranging

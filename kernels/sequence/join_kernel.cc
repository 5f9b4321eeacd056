// The operators that make one ragged tensor of several.

#include <utility>
#include <vector>

#include "loden/framework/lod_batches.h"
#include "loden/kernels/sequence/runs.h"

namespace loden::rearranging {
namespace {

using Inputs = std::vector<LoDTensor>;

std::vector<DenseTensor> ValuesOf(const Inputs& inputs) {
  std::vector<DenseTensor> values;
  values.reserve(inputs.size());
  for (const LoDTensor& input : inputs) values.push_back(input.values());
  return values;
}

// A piece is one sequence of one input. This is the row at which each starts in the result, where
// sequence i of input j is piece `i * inputs.size() + j`, and then the row count.
Table PieceOffsets(const Inputs& inputs) {
  LODEN_REQUIRE(!inputs.empty(), kInvalidArgument, "there are no inputs");
  const LoD& first = inputs[0].lod();
  int64_t rows = 0;
  for (size_t j = 0; j < inputs.size(); ++j) {
    const LoD& lod = inputs[j].lod();
    RequireSequences(lod, "an input");
    LODEN_REQUIRE(lod.sequence_count() == first.sequence_count(), kInvalidArgument, "input ", j,
                  " has ", lod.sequence_count(), " sequences, not ", first.sequence_count());
    LODEN_REQUIRE(lod.WithoutLastLevel() == first.WithoutLastLevel(), kInvalidArgument, "input ", j,
                  " groups its sequences by ", lod.WithoutLastLevel(), ", not by ",
                  first.WithoutLastLevel());
    LODEN_REQUIRE(!__builtin_add_overflow(rows, lod.row_count(), &rows), kOutOfRange, "input ", j,
                  " overflows the 64-bit offsets");
  }
  const int64_t count = first.sequence_count();
  const int64_t parts = std::ssize(inputs);
  Table pieces;
  const WriteSpan<int64_t> starts = pieces.HostOverwrite(count * parts + 1);
  for (int64_t j = 0; j < parts; ++j) {
    const int64_t* offsets = inputs[j].lod().offsets().data();
    for (int64_t i = 0; i < count; ++i) starts[i * parts + j + 1] = offsets[i + 1] - offsets[i];
  }
  starts[0] = rows = 0;
  for (int64_t& start : starts) start = rows += start;
  return pieces;
}

struct Origin {
  int64_t source;
  int64_t first;
};

struct FromOrigin {
  LODEN_HOST_DEVICE RowRun operator()(int64_t i) const {
    return {.first = origins[i].first, .source = origins[i].source};
  }

  const Origin* origins;
};

DenseTensor Join(const Context& ctx, const Inputs& inputs, const Table& offsets,
                 const MixedVector<Origin>& origins) {
  Launch launch(ctx);
  return CopyRuns(
      launch, ValuesOf(inputs), {launch.Read(offsets), std::ssize(origins), offsets.back()},
      ShapeOfRows(inputs[0].values(), offsets.back()), FromOrigin{launch.Read(origins)});
}

MixedVector<Origin> OriginsOfPieces(const Inputs& inputs) {
  const int64_t count = inputs[0].lod().sequence_count();
  const int64_t parts = std::ssize(inputs);
  MixedVector<Origin> table;
  const WriteSpan<Origin> origins = table.HostOverwrite(count * parts);
  for (int64_t j = 0; j < parts; ++j) {
    const int64_t* offsets = inputs[j].lod().offsets().data();
    for (int64_t i = 0; i < count; ++i) origins[i * parts + j] = {j, offsets[i]};
  }
  return table;
}

LoDTensor Concat(const Context& ctx, const Inputs& inputs) {
  const Table pieces = PieceOffsets(inputs);
  const LoD& first = inputs[0].lod();
  const Table offsets = Tabulate(
      first.sequence_count() + 1,
      [starts = pieces.data(), parts = inputs.size()](int64_t i) { return starts[i * parts]; });
  return {Join(ctx, inputs, pieces, OriginsOfPieces(inputs)),
          first.WithoutLastLevel().WithLastLevel(offsets)};
}

struct FromPieceOfInput {
  LODEN_HOST_DEVICE RowRun operator()(int64_t i) const { return {pieces[i * parts + input]}; }

  const int64_t* pieces;
  int64_t parts;
  int64_t input;
};

Inputs ConcatGrad(const Context& ctx, const DenseTensor& dy, const Inputs& inputs) {
  const Table pieces = PieceOffsets(inputs);
  RequireRows(dy, pieces.back(), "dy");
  const DenseTensor packed = Contiguous(ctx, dy);
  Inputs gradients;
  gradients.reserve(inputs.size());
  for (const LoDTensor& input : inputs) {
    Launch launch(ctx);
    const LoD& lod = input.lod();
    const FromPieceOfInput describe{launch.Read(pieces), std::ssize(inputs), std::ssize(gradients)};
    gradients.emplace_back(CopyRuns(launch, packed, ReadSequences(launch, lod),
                                    ShapeOfRows(dy, lod.row_count()), describe),
                           lod);
  }
  return gradients;
}

Table BatchOffsets(const Inputs& batches) {
  return SumLengths(std::ssize(batches), [&](int64_t i) { return batches[i].values().extent(0); });
}

LoDTensor Merge(const Context& ctx, const Inputs& batches) {
  std::vector<LoD> lods;
  MixedVector<Origin> origins;
  for (const LoDTensor& batch : batches) {
    origins.push_back({std::ssize(lods), 0});
    lods.push_back(batch.lod());
  }
  LoD merged = MergeLoDs(lods);
  return {Join(ctx, batches, BatchOffsets(batches), origins), std::move(merged)};
}

Inputs MergeGrad(const Context& ctx, const DenseTensor& dy, const Inputs& batches) {
  const Table offsets = BatchOffsets(batches);
  dy.RequirePlace(ctx.place());
  RequireRows(dy, offsets.back(), "dy");
  Inputs gradients;
  gradients.reserve(batches.size());
  for (size_t i = 0; i < batches.size(); ++i)
    gradients.emplace_back(dy.Slice(0, offsets[i], offsets[i + 1]), batches[i].lod());
  return gradients;
}

LODEN_REGISTER_UNTYPED_KERNEL("sequence_concat", Concat, AllTypes, "inputs");
LODEN_REGISTER_UNTYPED_KERNEL("sequence_concat_grad", ConcatGrad, AllTypes, "dy", "inputs");
LODEN_REGISTER_UNTYPED_KERNEL("merge_batches", Merge, AllTypes, "batches");
LODEN_REGISTER_UNTYPED_KERNEL("merge_batches_grad", MergeGrad, AllTypes, "dy", "batches");

}  // namespace
}  // namespace loden::rearranging

// The operators that may take a row more than once, so that their gradients add.

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "loden/framework/lod_batches.h"
#include "loden/kernels/sequence/pool.h"
#include "loden/kernels/sequence/runs.h"
#include "loden/kernels/sequence/sum_copies.h"

namespace loden::rearranging {
namespace {

struct FromOwnRow {
  LODEN_HOST_DEVICE RowRun operator()(int64_t i) const { return {i}; }
};

DenseTensor RepeatRows(const Context& ctx, const DenseTensor& x, const LoD& reference, int level) {
  const int64_t count = reference.sequence_count(level);
  RequireRows(x, count, "x");
  Launch launch(ctx);
  const Table& offsets = reference.offsets(level);
  return CopyRuns(launch, x, {launch.Read(offsets), count, reference.max_length(level)},
                  ShapeOfRows(x, offsets.back()), FromOwnRow(), {.step = 0});
}

LoDTensor ExpandAs(const Context& ctx, const DenseTensor& x, const LoD& reference) {
  RequireSequences(reference, "the reference");
  return {RepeatRows(ctx, x, reference, -1), reference};
}

DenseTensor ExpandAsGrad(const Context& ctx, const LoDTensor& dy) {
  return SequencePool(ctx, dy, Pool::kSum).values();
}

// For each copy that `repeats` asks for, `entry(the sequence that it is a copy of)`, in order.
template <typename Entry>
Table TabulateCopies(const LoD& lod, const Table& repeats, const Entry& entry) {
  LODEN_REQUIRE(std::ssize(repeats) - 1 == lod.sequence_count(), kInvalidArgument, "there are ",
                lod.sequence_count(), " sequences to expand, but the reference has ",
                repeats.size() - 1);
  constexpr int64_t kGroup = 4;  // Whole groups overshoot, so that few repeats take no branch.
  const int64_t* marks = repeats.data();
  Table table;
  {
    const WriteSpan<int64_t> entries =
        table.HostOverwrite(static_cast<size_t>(repeats.back()) + kGroup);
    for (int64_t i = 0, count = lod.sequence_count(); i < count; ++i) {
      const int64_t value = entry(i);
      for (int64_t k = marks[i], end = marks[i + 1]; k < end; k += kGroup)
        std::fill_n(&entries[k], kGroup, value);
    }
  }
  table.resize(repeats.back());
  return table;
}

Table ExpandedOffsets(const LoD& lod, const Table& repeats) {
  const int64_t* offsets = lod.offsets().data();
  const Table lengths =
      TabulateCopies(lod, repeats, [=](int64_t i) { return offsets[i + 1] - offsets[i]; });
  return SumLengths(std::ssize(lengths), [each = lengths.data()](int64_t k) { return each[k]; });
}

LoDTensor Expand(const Context& ctx, const LoDTensor& x, const LoD& reference, int64_t level) {
  const int index = LevelIndex(reference, level);
  const LoD& lod = x.lod();
  if (lod.depth() == 0) return {RepeatRows(ctx, x.values(), reference, index), lod};
  const Table& repeats = reference.offsets(index);
  const int64_t* offsets = lod.offsets().data();
  const Table expanded = ExpandedOffsets(lod, repeats);
  const Table firsts = TabulateCopies(lod, repeats, [=](int64_t i) { return offsets[i]; });
  LoD above = lod.WithoutLastLevel();
  if (above.depth() > 0)
    above = above.WithoutLastLevel().WithLastLevel(ComposeOffsets(above.offsets(), repeats));
  return {CopyListedRuns(ctx, x.values(), expanded, firsts), above.WithLastLevel(expanded)};
}

template <typename T>
LoDTensor ExpandGrad(const Context& ctx, const DenseTensor& dy, const LoD& lod,
                     const LoD& reference, int64_t level) {
  const int index = LevelIndex(reference, level);
  if (lod.depth() == 0) {
    LoD groups = reference;
    while (groups.depth() > index + 1) groups = groups.WithoutLastLevel();
    RequireRows(dy, groups.row_count(), "dy");
    return {ExpandAsGrad(ctx, {dy, std::move(groups)}), lod};
  }
  const Table& repeats = reference.offsets(index);
  const Copies copies{lod.offsets(), repeats, ExpandedOffsets(lod, repeats)};
  RequireRows(dy, copies.firsts.back(), "dy");
  return {SumCopies<T>(ctx, dy, copies), lod};
}

LoDTensor Pick(const Context& ctx, const LoDTensor& x, const std::vector<int64_t>& indices,
               int64_t level) {
  LoD picked = PickSequences(x.lod(), indices, level);
  const Table starts = AbsoluteOffsets(x.lod(), level);
  const Table firsts = Tabulate(std::ssize(indices),
                                [&, rows = starts.data()](int64_t k) { return rows[indices[k]]; });
  return {CopyListedRuns(ctx, x.values(), AbsoluteOffsets(picked, 0), firsts), std::move(picked)};
}

template <typename T>
LoDTensor PickGrad(const Context& ctx, const DenseTensor& dy, const LoD& lod,
                   const std::vector<int64_t>& indices, int64_t level) {
  const Table picked = AbsoluteOffsets(PickSequences(lod, indices, level), 0);
  RequireRows(dy, picked.back(), "dy");
  Copies copies{AbsoluteOffsets(lod, level), {}, {}};
  copies.lists.resize(copies.runs.size());
  {
    // A counting sort of the picks by their index.
    const WriteSpan<int64_t> lists = copies.lists.HostWrite();
    const WriteSpan<int64_t> firsts = copies.firsts.HostOverwrite(indices.size());
    const int64_t* starts = picked.data();
    for (const int64_t index : indices) ++lists[index];
    std::partial_sum(lists.begin(), lists.end(), lists.begin());
    for (int64_t k = std::ssize(indices) - 1; k >= 0; --k) firsts[--lists[indices[k]]] = starts[k];
  }
  return {SumCopies<T>(ctx, dy, copies), lod};
}

LODEN_REGISTER_UNTYPED_KERNEL("sequence_expand", Expand, AllTypes, "x", "reference",
                              Parameter("level", -1));
LODEN_REGISTER_KERNEL("sequence_expand_grad", ExpandGrad, FloatTypes, "dy", "lod", "reference",
                      Parameter("level", -1));
LODEN_REGISTER_UNTYPED_KERNEL("sequence_expand_as", ExpandAs, AllTypes, "x", "reference");
LODEN_REGISTER_UNTYPED_KERNEL("sequence_expand_as_grad", ExpandAsGrad, FloatTypes, "dy");
LODEN_REGISTER_UNTYPED_KERNEL("sequence_pick", Pick, AllTypes, "x", "indices",
                              Parameter("level", 0));
LODEN_REGISTER_KERNEL("sequence_pick_grad", PickGrad, FloatTypes, "dy", "lod", "indices",
                      Parameter("level", 0));

}  // namespace
}  // namespace loden::rearranging

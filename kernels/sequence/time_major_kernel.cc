#include <tuple>
#include <utility>
#include <vector>

#include "loden/kernels/sequence/runs.h"

namespace loden::rearranging {
namespace {

// A stable counting sort of the sequences by falling length.
struct Schedule {
  explicit Schedule(const LoD& lod) {
    RequireSequences(lod);
    const int64_t* offsets = lod.offsets().data();
    const int64_t count = lod.sequence_count();
    Table tally(lod.max_length() + 1);
    const WriteSpan<int64_t> longer = tally.HostWrite();
    for (int64_t i = 0; i < count; ++i) ++longer[offsets[i + 1] - offsets[i]];
    // From how many sequences have each length to how many are longer, which is a step's size.
    int64_t left = count;
    int64_t rows = 0;
    step_offsets = Tabulate(lod.max_length() + 1, [&](int64_t length) {
      longer[length] = left -= longer[length];
      return std::exchange(rows, rows + left);
    });
    ranks = Tabulate(count, [&](int64_t i) { return longer[offsets[i + 1] - offsets[i]]++; });
  }

  Table step_offsets;
  Table ranks;  // Each sequence's place in the order.
};

// Both directions are this: a row's source is where its position starts, plus a shift for its
// segment.
struct Transposed {
  LODEN_HOST_DEVICE RowRun operator()(int64_t segment, int64_t position) const {
    return {starts[position] + (shifts == nullptr ? segment : shifts[segment])};
  }

  const int64_t* starts;
  const int64_t* shifts;
};

std::tuple<LoDTensor, std::vector<int64_t>> ToSteps(const Context& ctx, const LoDTensor& x) {
  const Schedule schedule(x.lod());
  std::vector<int64_t> order(schedule.ranks.size());
  for (int64_t i = 0; const int64_t rank : schedule.ranks) order[rank] = i++;
  const int64_t* offsets = x.lod().offsets().data();
  const Table starts = Tabulate(std::ssize(order), [&](int64_t i) { return offsets[order[i]]; });
  const LoD steps = LoD().WithLastLevel(schedule.step_offsets);
  Launch launch(ctx);
  return {LoDTensor(CopyRunPerEntry(launch, x.values(), {ReadSequences(launch, steps)},
                                    x.values().shape(), Transposed{launch.Read(starts), nullptr}),
                    steps),
          std::move(order)};
}

LoDTensor FromSteps(const Context& ctx, const DenseTensor& steps, const LoD& lod) {
  RequireSequences(lod);
  RequireRows(steps, lod.row_count(), "steps");
  const Schedule schedule(lod);
  Launch launch(ctx);
  const Transposed transposed{launch.Read(schedule.step_offsets), launch.Read(schedule.ranks)};
  return {CopyRunPerEntry(launch, steps, {ReadSequences(launch, lod)}, steps.shape(), transposed),
          lod};
}

DenseTensor FromStepsGrad(const Context& ctx, const LoDTensor& dy) {
  return std::get<LoDTensor>(ToSteps(ctx, dy)).values();
}

LODEN_REGISTER_UNTYPED_KERNEL("to_time_major", ToSteps, AllTypes, "x");
LODEN_REGISTER_UNTYPED_KERNEL("to_time_major_grad", FromSteps, AllTypes, "dy", "lod");
LODEN_REGISTER_UNTYPED_KERNEL("from_time_major", FromSteps, AllTypes, "steps", "lod");
LODEN_REGISTER_UNTYPED_KERNEL("from_time_major_grad", FromStepsGrad, AllTypes, "dy");

}  // namespace
}  // namespace loden::rearranging

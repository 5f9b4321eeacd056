#include <algorithm>
#include <numeric>

#include "loden/framework/creation.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/device/threads.h"

#ifdef __CUDACC__
#include <cub/device/device_segmented_sort.cuh>
#else
#include "loden/framework/patterns/cpu/rank.h"
#endif

namespace loden {
namespace {

// `segments`, repeated for each batch.
struct Runs {
  LODEN_HOST_DEVICE int64_t begin(int64_t run) const {
    return run / segments.count * rows + segments.begin(run % segments.count);
  }

  Segments segments;
  int64_t rows;
};

Runs RunsOf(Launch& launch, const LoD& lod, int64_t rows) {
  if (lod.depth() == 0) return {{nullptr, 1, rows}, rows};
  return {launch.Read(lod), rows};
}

// A thread a key, and a run's offset.
struct PrepareThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    if (i <= run_count) offsets[i] = runs.begin(i);
    if (i >= key_count) return;
    const int64_t row = i % runs.rows;
    positions[i] = row - runs.segments.begin(runs.segments.Holding(row));
  }

  Runs runs;
  int64_t run_count;
  int64_t key_count;
  int64_t* offsets;
  int64_t* positions;
};

// A thread a result.
struct KeepFirstThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t row = i % kept.rows;
    const int64_t segment = kept.segments.Holding(row);
    const int64_t run = i / kept.rows * kept.segments.count + segment;
    out[i] = sorted[runs.begin(run) + row - kept.segments.begin(segment)];
  }

  Runs runs;
  Runs kept;
  const int64_t* sorted;
  int64_t* out;
};

// Orders each run's `positions` by its keys, stably.
template <typename Key>
void SortRuns(Launch& launch, const Key* keys, const PrepareThread& input, int64_t* sorted) {
#ifdef __CUDACC__
  const Context& ctx = launch.context();
  const cuda::DeviceGuard guard(ctx.place().device());
  size_t bytes = 0;
  const auto sort = [&, out = launch.Scratch<Key>({input.key_count})](void* scratch) {
    LODEN_CUDA_CHECK(cub::DeviceSegmentedSort::StableSortPairs(
        scratch, bytes, keys, out, input.positions, sorted, input.key_count, input.run_count,
        input.offsets, input.offsets + 1, static_cast<cudaStream_t>(ctx.stream().native().handle)));
  };
  sort(nullptr);
  sort(launch.Scratch<uint8_t>({static_cast<int64_t>(bytes) + 1}));
#else
  device::RunThreads(launch, input.run_count, [=](int64_t run) {
    const int64_t first = input.offsets[run];
    const int64_t last = input.offsets[run + 1];
    std::copy(input.positions + first, input.positions + last, sorted + first);
    std::stable_sort(sorted + first, sorted + last,
                     [=](int64_t a, int64_t b) { return keys[first + a] < keys[first + b]; });
  });
#endif
}

void RequireNoLonger(const LoD& kept, const LoD& lod) {
  bool fits = kept.depth() > 0 && kept.sequence_count() == lod.sequence_count();
  const int64_t* taken = fits ? kept.offsets().data() : nullptr;
  const int64_t* offsets = lod.offsets().data();
  for (int64_t i = 0, count = lod.sequence_count(); fits && i < count; ++i)
    fits = taken[i + 1] - taken[i] <= offsets[i + 1] - offsets[i];
  LODEN_REQUIRE(fits, kInvalidArgument, "cannot pick sequences of ", kept, " from ", lod);
}

// See RankKeys. Without levels in `lod`, the last axis is one sequence, of which `count` are kept.
template <typename Key>
DenseTensor RankKeysKernel(const Context& ctx, const DenseTensor& keys, int64_t count,
                           const LoD& lod, const LoD& kept_lod) {
  const bool ragged = lod.depth() > 0;
  const int64_t rows = keys.extent(-1);
  if (ragged) {
    RequireRows(lod, {rows});
    RequireNoLonger(kept_lod, lod);
  } else {
    LODEN_REQUIRE(0 <= count && count <= rows, kOutOfRange, "cannot pick ", count, " of ", rows,
                  " elements");
  }
  Shape shape = keys.shape();
  shape.SetExtent(shape.rank() - 1, ragged ? kept_lod.row_count() : count);
  DenseTensor result = Empty(ctx, shape, DataType::kInt64);
  if (result.numel() == 0) return result;
  const DenseTensor packed = Contiguous(ctx, keys);
  Launch launch(ctx);
  const Runs runs = RunsOf(launch, lod, rows);
  const Runs kept = RunsOf(launch, ragged ? kept_lod : lod, result.extent(-1));
  const int64_t batches = keys.numel() / rows;
  const Key* data = launch.Read<Key>(packed);
  auto* out = launch.Write<int64_t>(result);
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) {
    cpu::RankKeys(ctx, data, batches, runs.segments, kept.segments, out);
    return result;
  }
#endif
  const int64_t run_count = batches * runs.segments.count;
  auto* sorted = launch.Scratch<int64_t>({2 * keys.numel() + run_count + 1});
  const PrepareThread prepare{runs, run_count, keys.numel(), sorted + 2 * keys.numel(),
                              sorted + keys.numel()};
  device::RunThreads(launch, std::max(keys.numel(), run_count + 1), prepare);
  SortRuns(launch, data, prepare, sorted);
  device::RunThreads(launch, result.numel(), KeepFirstThread{runs, kept, sorted, out});
  return result;
}

using KeyTypes = TypeList<uint32_t, uint64_t>;
LODEN_REGISTER_KERNEL("rank_keys", RankKeysKernel, KeyTypes, "keys", "count", "lod", "kept");

}  // namespace
}  // namespace loden

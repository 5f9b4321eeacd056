#pragma once

// Finds the first few keys of each run in one pass over it. Each thread of a team knows the first
// of its own keys. Each round takes the first of those, and the team then searches that thread's
// again.

#include <cstdint>
#include <limits>

#include "loden/framework/patterns/cuda/warp.h"
#include "loden/framework/patterns/device/runs_of_keys.h"
#include "loden/framework/patterns/device/threads.h"

namespace loden::cuda {

inline constexpr int kLongRun = 4096;
inline constexpr int kLongRunThreads = 1024;

template <typename Key>
struct Candidate {
  __device__ bool operator<(const Candidate& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }

  Key key = std::numeric_limits<Key>::max();
  int position = INT32_MAX;
};

template <int kLanes, typename Key>
__device__ void SelectInRun(const device::RunsOfKeys<Key>& runs,
                            const typename device::RunsOfKeys<Key>::Run& run) {
  using Found = Candidate<Key>;
  const int lane = threadIdx.x % kLanes;
  const auto length = static_cast<int>(run.length);
  const auto first_of = [](Found a, Found b) { return b < a ? b : a; };
  Found own;
#pragma unroll 8
  for (int i = lane; i < length; i += kLanes) own = first_of(own, {runs[run.first + i], i});
  for (int rank = 0; rank < run.kept; ++rank) {
    const Found taken = CombineInTeam<kLanes>(own, 1, kLanes, first_of);
    if (lane == 0) run.out[rank] = taken.position;
    const int owner = taken.position % kLanes;
    Found next;
    for (int i = owner + lane * kLanes; i < length; i += kLanes * kLanes) {
      const Found other{runs[run.first + i], i};
      if (taken < other) next = first_of(next, other);
    }
    next = CombineInTeam<kLanes>(next, 1, kLanes, first_of);
    if (lane == owner) own = next;
  }
}

// A warp a run.
template <typename Key>
__global__ void SelectInShortRuns(const __grid_constant__ device::RunsOfKeys<Key> runs,
                                  device::Divider per_batch) {
  const auto [batch, segment] = per_batch.Split(device::ThreadNumber() / kWarp);
  if (batch >= runs.batches) return;
  const auto run = runs.At(batch, segment);
  if (run.length <= kLongRun) SelectInRun<kWarp>(runs, run);
}

// A block for each kLongRun keys: at most one long run starts in them.
template <typename Key>
__global__ void __launch_bounds__(kLongRunThreads)
    SelectInLongRuns(const __grid_constant__ device::RunsOfKeys<Key> runs, int64_t key_count) {
  const int64_t first = int64_t{blockIdx.x} * kLongRun;
  const auto run = runs.Holding(Min(first + kLongRun, key_count) - 1);
  if (run.first >= first && run.length > kLongRun) SelectInRun<kLongRunThreads>(runs, run);
}

template <typename Key>
bool SuitsSelection(const device::RunsOfKeys<Key>& runs) {
  return runs.kept.max_length <= 64 && runs.segments.max_length <= 1 << 24;
}

template <typename Key>
void SelectFirst(const Launch& launch, const device::RunsOfKeys<Key>& runs) {
  const bool has_long = runs.segments.max_length > kLongRun;
  if (!has_long || runs.segments.count > 1) {
    LaunchKernel(launch, SelectInShortRuns<Key>, device::BlocksFor(runs.run_count() * kWarp, 128),
                 128, runs, device::Divider(runs.segments.count));
  }
  if (has_long) {
    LaunchKernel(launch, SelectInLongRuns<Key>, device::BlocksFor(runs.key_count(), kLongRun),
                 kLongRunThreads, runs, runs.key_count());
  }
}

}  // namespace loden::cuda

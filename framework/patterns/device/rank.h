#pragma once

// Ranks keys on a device: by counting in short runs, by selection where few are kept, and otherwise
// by one radix sort of them all. None waits for the host.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <utility>

#include "loden/framework/patterns/device/runs_of_keys.h"
#include "loden/framework/patterns/device/teams.h"

#ifdef __CUDACC__
#include <cub/device/device_radix_sort.cuh>

#include "loden/framework/patterns/cuda/select.h"
#endif

namespace loden::device {

// A team a key: it counts those that come before it.
template <typename Key>
struct CountEarlier {
  struct Job : RunsOfKeys<Key>::Run {
    int position;
  };

  LODEN_HOST_DEVICE Job Begin(int64_t i) const {
    const auto run = runs.Holding(i);
    return {run, static_cast<int>(i - run.first)};
  }
  LODEN_HOST_DEVICE int Total(const Job& job, int /*column*/, int lane) const {
    const Key own = runs[job.first + job.position];
    int earlier = 0;
    for (int i = lane; i < static_cast<int>(job.length); i += lanes) {
      const Key other = runs[job.first + i];
      earlier += (other < own) | ((other == own) & (i < job.position));
    }
    return earlier;
  }
  LODEN_HOST_DEVICE int Combine(int a, int b) const { return a + b; }
  LODEN_HOST_DEVICE void Finish(const Job& job, int /*column*/, int rank) const {
    if (rank < job.kept) job.out[rank] = job.position;
  }

  RunsOfKeys<Key> runs;
  int lanes;
};

// A thread a key: it makes what the radix sort sees, of the key, of its run's number, or of both.
template <typename Key>
struct MakeDigits {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t index = order == nullptr ? i : order[i];
    digits[i] = (key_bits > 0 ? uint64_t{runs[index]} : 0) |
                (run_bits > 0 ? static_cast<uint64_t>(runs.Holding(index).number) << key_bits : 0);
    indices[i] = index;
  }

  RunsOfKeys<Key> runs;
  int key_bits;
  int run_bits;
  const int64_t* order;  // From an earlier sort.
  uint64_t* digits;
  int64_t* indices;
};

// A thread a sorted key.
template <typename Key>
struct KeepFirst {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    const auto run = runs.Holding(i);
    if (i - run.first < run.kept) run.out[i - run.first] = order[i] - run.first;
  }

  RunsOfKeys<Key> runs;
  const int64_t* order;
};

inline namespace LODEN_BUILD_KIND {

// Orders the indices by their digits, stably.
template <typename Key>
void SortDigits(Launch& launch, const MakeDigits<Key>& input, int64_t* order) {
  const int64_t count = input.runs.key_count();
  RunThreads(launch, count, input);
#ifdef __CUDACC__
  size_t bytes = 0;
  const auto sort = [&, sorted = launch.Scratch<uint64_t>({count})](void* scratch) {
    const cuda::LaunchScope scope(launch);
    LODEN_CUDA_CHECK(
        cub::DeviceRadixSort::SortPairs(scratch, bytes, input.digits, sorted, input.indices, order,
                                        count, 0, input.key_bits + input.run_bits, scope.stream()));
  };
  sort(nullptr);
  sort(launch.Scratch<uint8_t>({static_cast<int64_t>(bytes) + 1}));
#else
  RunThreads(launch, 1, [=](int64_t /*thread*/) {
    std::iota(order, order + count, 0);
    std::stable_sort(order, order + count,
                     [&](int64_t a, int64_t b) { return input.digits[a] < input.digits[b]; });
    std::transform(order, order + count, order, [&](int64_t i) { return input.indices[i]; });
  });
#endif
}

template <typename Key>
void RankBySorting(Launch& launch, const RunsOfKeys<Key>& runs) {
  const int64_t count = runs.key_count();
  const bool is_whole = runs.run_count() == 1 && runs.kept_rows == count;
  int64_t* order = is_whole ? runs.out : launch.Scratch<int64_t>({count});
  MakeDigits<Key> digits{runs,
                         std::max<int>(std::bit_width(runs.limit), 1),
                         static_cast<int>(std::bit_width<uint64_t>(runs.run_count() - 1)),
                         nullptr,
                         launch.Scratch<uint64_t>({count}),
                         launch.Scratch<int64_t>({count})};
  if (digits.key_bits + digits.run_bits > 64) {
    const int run_bits = std::exchange(digits.run_bits, 0);
    SortDigits(launch, digits, order);
    digits = {runs, 0, run_bits, order, digits.digits, digits.indices};
  }
  SortDigits(launch, digits, order);
  if (!is_whole) RunThreads(launch, count, KeepFirst<Key>{runs, order});
}

template <typename Key>
void RankKeys(Launch& launch, const RunsOfKeys<Key>& runs) {
  const int64_t longest = runs.segments.max_length;
  if (longest <= 64 || runs.key_count() <= (1 << 25) / longest) {
    const int64_t spare = std::min(kBusyThreads / runs.key_count(), longest / 8);
    const auto lanes =
        static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(spare, 1, 32)));
    return RunTeams(launch, runs.key_count(), {1, lanes}, CountEarlier<Key>{runs, lanes});
  }
#ifdef __CUDACC__
  if (cuda::SuitsSelection(runs)) return cuda::SelectFirst(launch, runs);
#endif
  RankBySorting(launch, runs);
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device

#pragma once

// How a GPU's threads combine their values. The order is fixed, so results repeat.

#include <cstdint>
#include <cstring>

namespace loden::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xffffffff;

// Applies a shuffle of 32-bit words to a value of any size.
template <typename V, typename Shuffle>
__device__ V ShuffleWords(V value, const Shuffle& shuffle) {
  uint32_t words[(sizeof(V) + 3) / 4] = {};
  memcpy(words, &value, sizeof(V));
#pragma unroll
  for (uint32_t& word : words) word = shuffle(word);
  memcpy(&value, words, sizeof(V));
  return value;
}

template <typename V>
__device__ V FromLane(V value, int lane) {
  return ShuffleWords(value, [=](uint32_t word) { return __shfl_sync(kWholeWarp, word, lane); });
}

// Over the lanes of `mask` that are a multiple of `spacing` apart within `span`.
template <typename V, typename Combine>
__device__ V CombineInWarp(V value, int spacing, int span, unsigned mask, const Combine& combine) {
#pragma unroll
  for (int step = 1; step < kWarp; step *= 2) {
    if (step < spacing || step >= span) continue;
    value = combine(value, ShuffleWords(value, [=](uint32_t word) {
                      return __shfl_xor_sync(mask, word, step);
                    }));
  }
  return value;
}

// Gives each thread the total over those that are a multiple of `spacing` from it, among its `span`
// consecutive threads. Both are powers of two, and `spacing` is at most a warp. A span of more than
// a warp is the whole block, of at most kMaxThreads.
template <int kMaxThreads, typename V, typename Combine>
__device__ V CombineInTeam(V value, int spacing, int span, const Combine& combine) {
  const int lane = threadIdx.x % kWarp;
  if (span == spacing) return value;
  if (span < kWarp)
    return CombineInWarp(value, spacing, span, ((1u << span) - 1) << (lane & -span), combine);
  value = CombineInWarp(value, spacing, kWarp, kWholeWarp, combine);
  if (span == kWarp) return value;

  __shared__ alignas(V) unsigned char room[kMaxThreads * sizeof(V)];
  V* totals = reinterpret_cast<V*>(room);
  const int count = span / kWarp * spacing;
  __syncthreads();  // The last call's readers are done.
  if (lane < spacing) totals[threadIdx.x / kWarp * spacing + lane] = value;
  __syncthreads();
  value = totals[lane & (count - 1)];
  for (int i = lane + kWarp; i < count; i += kWarp) value = combine(value, totals[i]);
  return CombineInWarp(value, spacing, count, kWholeWarp, combine);
}

}  // namespace loden::cuda

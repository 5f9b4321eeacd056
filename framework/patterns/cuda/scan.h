#pragma once

// Scans consecutive elements, a warp a chunk. CUB's scan would be one pass, but its sums of floats
// differ from run to run.

#include <cstdint>

#include "loden/framework/patterns/cuda/warp.h"
#include "loden/framework/patterns/device/pack.h"
#include "loden/framework/patterns/device/scan.h"

namespace loden::cuda {

template <typename Reducer, typename T, typename Out>
struct ScanWarp {
  using A = typename Reducer::Accumulator;
  static constexpr int kPack = device::kPackOf<T, Out>;
  static constexpr int kStep = kPack * kWarp;
  using Elements = device::Pack<T, kPack>;

  __device__ void operator()(int64_t thread) const {
    const Reducer& reducer = chunks.reducer;
    const int lane = static_cast<int>(thread % kWarp);
    const auto [block, chunk] = by_count.Split(thread / kWarp);
    const auto part = chunks.PartAt(block, chunk, 0, by_count.divisor());
    const auto rows = static_cast<int>(part.rows);
    const A carry = chunks.Carry(part, 0);
    A before = reducer.Identity();
    Elements next = Read(chunks.x + part.first, lane * kPack, rows);
    for (int first = lane * kPack; first - lane * kPack < rows; first += kStep) {
      const Elements elements = next;
      next = Read(chunks.x + part.first, first + kStep, rows);
      A own[kPack];
      A total = reducer.Identity();
#pragma unroll
      for (int i = 0; i < kPack; ++i) {
        if (first + i < rows) total = reducer.Combine(total, reducer.Lift(Load<A>(elements.at, i)));
        own[i] = total;
      }
      if (chunks.y == nullptr) {
        before = reducer.Combine(before, total);
        continue;
      }
#pragma unroll
      for (int step = 1; step < kWarp; step *= 2) {
        const A earlier = FromLane(total, lane - step);
        if (lane >= step) total = reducer.Combine(earlier, total);
      }
      const A earlier = FromLane(total, lane - 1);
      const A start = lane == 0 ? before : reducer.Combine(before, earlier);
      before = reducer.Combine(before, FromLane(total, kWarp - 1));
      device::Pack<Out, kPack> results;
#pragma unroll
      for (int i = 0; i < kPack; ++i)
        Store(results.at, i, reducer.Combine(carry, reducer.Combine(start, own[i])));
      results.Store(chunks.y + part.first + first, Min(rows - first, kPack));
    }
    if (chunks.y != nullptr) return;
    before = CombineInWarp(before, 1, kWarp, kWholeWarp,
                           [&](A a, A b) { return reducer.Combine(a, b); });
    if (lane == 0) chunks.totals[part.total] = before;
  }

  __device__ static Elements Read(const T* data, int first, int rows) {
    if (first + kPack <= rows) return Elements::Load(data + first, Elements::IsAligned(data));
    Elements elements = {};
#pragma unroll
    for (int i = 0; i < kPack; ++i) {
      if (first + i < rows) elements.at[i] = data[first + i];
    }
    return elements;
  }

  device::ScanChunks<Reducer, T, Out> chunks;
  device::Divider by_count;
};

}  // namespace loden::cuda

#pragma once

// The gradient of copying runs of rows more than once: each run gets the sum of its copies.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "loden/framework/patterns/convert.h"
#include "loden/framework/patterns/device/reduce.h"
#include "loden/framework/patterns/for_each.h"
#include "loden/kernels/sequence/runs.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/runs.h"
#endif

namespace loden::rearranging {

// Run i is the result's rows from `runs[i]` to `runs[i + 1]`. It has a copy for each k from
// `lists[i]` to `lists[i + 1]`, which starts at the input's row `firsts[k]`.
struct Copies {
  Table runs;
  Table lists;
  Table firsts;
};

template <typename T>
struct CopySum {
  using A = ComputeType<T>;

#ifndef __CUDACC__
  // The CPU's task, which has the elements [first, last).
  void SumRange(int64_t first, int64_t last, bool streaming) const {
    int64_t run = runs.Holding(first / width);
    if (!streaming) return SumInto(out + first, first, last, run);
    constexpr int64_t kStage = 2048 / sizeof(T);
    alignas(64) T stage[kStage];
    while (first < last) {
      const int64_t end = std::min(last, RoundDown(first, kStage) + kStage);
      SumInto(stage, first, end, run);
      cpu::StreamBytes(reinterpret_cast<std::byte*>(out + first),
                       reinterpret_cast<const std::byte*>(stage), (end - first) * sizeof(T));
      first = end;
    }
    cpu::FinishStreaming();
  }

  // It moves `run` on to that of the last element.
  void SumInto(T* to, const int64_t first, const int64_t last, int64_t& run) const {
    constexpr int kNarrow = 64 / sizeof(A);
    constexpr int kWide = 8 * kNarrow;
    for (int64_t i = first;; ++run) {
      const int64_t begin = runs.offsets[run] * width;
      const int64_t end = std::min(last, runs.offsets[run + 1] * width);
      for (; i + kWide <= end; i += kWide) SumBlock<kWide>(run, i - begin, to + (i - first));
      // These may overshoot into the next run, which then overwrites that.
      const int64_t furthest = lists[run] < lists[run + 1] ? firsts[lists[run + 1] - 1] * width : 0;
      const int64_t limit = std::min(last, begin + in_elements - furthest);
      for (; i < end && i + kNarrow <= limit; i += kNarrow)
        SumBlock<kNarrow>(run, i - begin, to + (i - first));
      for (; i < end; ++i) SumBlock<1>(run, i - begin, to + (i - first));
      if (end == last) return;
      i = end;
    }
  }

  template <int kLanes>
  void SumBlock(int64_t run, int64_t position, T* to) const {
    constexpr int kLine = 64 / sizeof(T);
    const int64_t end = lists[run + 1];
    if (lists[run] == end) return void(std::fill_n(to, kLanes, T()));
    A totals[kLanes];
    const auto add = [&](int64_t k, bool is_first) {
      const T* copy = in + firsts[k] * width + position;
      for (int i = 0; i + kLine <= kLanes; i += kLine) __builtin_prefetch(copy + i + 32 * kLine);
#pragma omp simd
      for (int i = 0; i < kLanes; ++i) totals[i] = (is_first ? 0 : totals[i]) + Load<A>(copy, i);
    };
    add(lists[run], true);  // Clearing the totals first would take as long as the rest.
    for (int64_t k = lists[run] + 1; k < end; ++k) add(k, false);
#pragma omp simd
    for (int i = 0; i < kLanes; ++i) Store(to, i, totals[i]);
  }
#endif

  Segments runs;
  const int64_t* lists;
  const int64_t* firsts;
  int64_t width;
  int64_t in_elements;
  const T* in;
  T* out;
};

// A device's thread has kPack elements of one row.
template <typename T, int kPack>
struct CopySumThread {
  using A = ComputeType<T>;
  using Cursor = device::SegmentCursor;
  using Elements = device::Pack<T, kPack>;

  LODEN_HOST_DEVICE void operator()(int64_t thread, Cursor& run) const {
    constexpr int kInFlight = 4;
    run.Seek(sum.runs, by_packs.Split(thread).quotient);
    const T* in = sum.in + (thread * kPack - run.begin * sum.width);
    const int64_t end = sum.lists[run.segment + 1];
    device::Pack<A, kPack> totals = {};
    for (int64_t k = sum.lists[run.segment]; k < end; k += kInFlight) {
      Elements copies[kInFlight] = {};
      LODEN_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (k + i < end) copies[i] = Elements::LoadAligned(in + sum.firsts[k + i] * sum.width);
      }
      LODEN_UNROLL
      for (int i = 0; i < kInFlight * kPack; ++i)
        totals.at[i % kPack] += Load<A>(copies[i / kPack].at, i % kPack);
    }
    device::StoreRows<T>{sum.out, kPack}(thread, 0, totals);
  }

  CopySum<T> sum;
  device::Divider by_packs = device::Divider(sum.width / kPack);
};

// One thread adds no more copies than this, which shares the work and keeps long sums accurate.
inline constexpr int64_t kMostCopies = 128;

// Two rounds that give the same sums: of groups of up to kMostCopies, and then of those groups.
inline std::pair<Copies, Copies> InTwoRounds(const Copies& copies) {
  Copies groups{{0}, {0}, copies.firsts};
  Table lists = {0};
  int64_t rows = 0;
  for (size_t run = 0; run + 1 < copies.runs.size(); ++run) {
    const int64_t end = copies.lists[run + 1];
    for (int64_t k = copies.lists[run]; k < end; k += kMostCopies) {
      groups.runs.push_back(rows += copies.runs[run + 1] - copies.runs[run]);
      groups.lists.push_back(std::min(k + kMostCopies, end));
    }
    lists.push_back(std::ssize(groups.runs) - 1);
  }
  return {groups, {copies.runs, lists, groups.runs}};
}

inline namespace LODEN_BUILD_KIND {

// Each list's `firsts` ascend.
template <typename T>
DenseTensor SumCopies(const Context& ctx, const DenseTensor& input, const Copies& copies) {
  using A = ComputeType<T>;
  const int64_t count = std::ssize(copies.runs) - 1;
  const int64_t* lists = copies.lists.data();
  bool has_long_list = false;
  for (int64_t i = 0; i < count; ++i) has_long_list |= lists[i + 1] - lists[i] > kMostCopies;
  if (has_long_list) {
    const auto [groups, rest] = InTwoRounds(copies);
    const DenseTensor totals = SumCopies<A>(ctx, Cast(ctx, input, kDataTypeOf<A>), groups);
    return Cast(ctx, SumCopies<A>(ctx, totals, rest), kDataTypeOf<T>);
  }

  const DenseTensor packed = Contiguous(ctx, input);
  DenseTensor sums = Empty(ctx, ShapeOfRows(input, copies.runs.back()), kDataTypeOf<T>);
  if (sums.numel() == 0) return sums;
  Launch launch(ctx);
  const CopySum<T> sum{.runs = {launch.Read(copies.runs), count, copies.runs.back()},
                       .lists = launch.Read(copies.lists),
                       .firsts = launch.Read(copies.firsts),
                       .width = WidthOf(input),
                       .in_elements = packed.numel(),
                       .in = launch.Read<T>(packed),
                       .out = launch.Write<T>(sums)};
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) {
    const bool streaming = cpu::BypassesCache(sums.numel() * sizeof(T));
    // A task that streams ends by waiting for its stores, so it is made larger.
    const int64_t row_cost =
        (packed.numel() + sums.numel()) / sums.extent(0) / (streaming ? 16 : 2);
    cpu::RunRanges(ctx, sums.extent(0), row_cost + 1, [&](int64_t first, int64_t last) {
      RunVectorized(
          [=](auto /*bytes*/) { sum.SumRange(first * sum.width, last * sum.width, streaming); });
    });
    return sums;
  }
#endif
  constexpr int kPack = device::kPackOf<T>;
  if (sum.width % kPack == 0 && device::Pack<T, kPack>::IsAligned(sum.in)) {
    device::RunWalks(launch, sums.numel() / kPack, CopySumThread<T, kPack>{sum});
  } else {
    device::RunWalks(launch, sums.numel(), CopySumThread<T, 1>{sum});
  }
  return sums;
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::rearranging

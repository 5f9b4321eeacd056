#pragma once

// Attention on tensor cores. A warp takes one head of 16 consecutive rows, whatever sequences they
// are in, and keeps everything in registers. TF32 holds both half types exactly, and float32 as the
// sum of two.
//
// A warp's lanes are 8 groups of 4. In each product a group has two rows of the left matrix and one
// column of the right. The order of a sum's terms is free, and so is that of the result's columns,
// which lets every lane load and store packs.

#include <cstdint>
#include <limits>

#include "loden/framework/math.h"
#include "loden/framework/patterns/cuda/warp.h"
#include "loden/framework/patterns/device/pack.h"
#include "loden/framework/patterns/device/segment_cursor.h"
#include "loden/framework/patterns/device/threads.h"
#include "loden/kernels/sequence/attention_plan.h"

namespace loden::internal {

inline constexpr int kAttentionRows = 16;
inline constexpr int64_t kWidestOnTensorCores = 128;

// A lane's share of a [16, 8] result: two columns of its upper row, then of its lower one.
struct Fragment {
  // Adds a [16, 8] times an [8, 8]. `a` has the lane's first term of both rows, then its second.
  template <bool kExact>
  __device__ void AddProduct(const float (&a)[4], const float (&b)[2]) {
    if constexpr (kExact) {
      const float a_high[] = {High(a[0]), High(a[1]), High(a[2]), High(a[3])};
      const float b_high[] = {High(b[0]), High(b[1])};
      AddProduct<false>({a[0] - a_high[0], a[1] - a_high[1], a[2] - a_high[2], a[3] - a_high[3]},
                        b_high);
      AddProduct<false>(a_high, {b[0] - b_high[0], b[1] - b_high[1]});
      AddProduct<false>(a_high, b_high);
    } else {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
          "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(at[0]), "+f"(at[1]), "+f"(at[2]), "+f"(at[3])
          : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
            "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])));
    }
  }

  // The nearest TF32.
  __device__ static float High(float value) {
    return __uint_as_float((__float_as_uint(value) + 0x1000) & 0xffffe000);
  }

  float at[4] = {};
};

// For widths up to kWidth. `Plain` attends one head of one row by itself.
template <typename T, int kWidth, typename Plain>
struct AttendWarp {
  static constexpr bool kExact = std::is_same_v<T, float>;
  static constexpr int kKeys = 16;  // At a time.
  using Four = device::Pack<T, 4>;

  // What a lane knows of one of its two rows.
  struct Query {
    int64_t row;
    RowRange keys;
    Four elements[kWidth / 16];
    float peak = std::numeric_limits<float>::lowest();
    float total = 0;
  };

  __device__ void operator()(int64_t warp) const {
    const auto [tile, head] = by_heads.Split(warp);
    Query queries[2];
    device::SegmentCursor sequence;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      Query& query = queries[r];
      query.row = Min(tile * kAttentionRows + Group() + 8 * r, plan().rows - 1);
      sequence.Seek(plan().sequences, query.row);
      query.keys = {sequence.begin, plan().causal ? query.row + 1 : sequence.end};
#pragma unroll
      for (int c = 0; c < kWidth / 16; ++c)
        query.elements[c] =
            Read(plan().query[head].At(query.row, 0), 16 * c + 4 * Member(), plan().width);
    }
    Fragment sums[kWidth / 32][4];
    const int64_t last = cuda::FromLane(queries[1].keys.last, cuda::kWarp - 1);
    for (int64_t first = cuda::FromLane(queries[0].keys.first, 0); first < last; first += kKeys) {
      Fragment weights[2];
      Score(queries, head, first, last, weights);
      const float shrink[] = {Weigh(queries[0], first, weights, 0),
                              Weigh(queries[1], first, weights, 2)};
      AddValues(head, first, last, weights, shrink, sums);
    }
    const bool finite[] = {Write(queries[0], head, sums, 0), Write(queries[1], head, sums, 2)};
    // An infinity or NaN may have come from a key that the row does not see.
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const bool is_real = tile * kAttentionRows + Group() + 8 * r < plan().rows;
      if (!finite[r] && is_real && Member() == 0) Redo(queries[r].row * plan().heads + head);
    }
  }

  __device__ void Score(const Query (&queries)[2], int64_t head, int64_t first, int64_t last,
                        Fragment (&scores)[2]) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const T* key = plan().key[head].At(Min(first + 8 * half + Group(), last - 1), 0);
#pragma unroll
      for (int c = 0; c < kWidth / 16; ++c) {
        const Four k = Read(key, 16 * c + 4 * Member(), plan().width);
        const Four& upper = queries[0].elements[c];
        const Four& lower = queries[1].elements[c];
#pragma unroll
        for (int i = 0; i < 4; i += 2) {
          scores[half].template AddProduct<kExact>(
              {upper.at[i], lower.at[i], upper.at[i + 1], lower.at[i + 1]}, {k.at[i], k.at[i + 1]});
        }
      }
    }
  }

  // Turns a row's scores into weights, and returns the factor for what it has summed so far.
  __device__ float Weigh(Query& query, int64_t first, Fragment (&scores)[2], int part) const {
    const auto from = static_cast<int>(Max<int64_t>(query.keys.first - first, 0));
    const auto to = static_cast<int>(Max<int64_t>(Min<int64_t>(query.keys.last - first, kKeys), 0));
    float peak = query.peak;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int key = i / 2 * 8 + 2 * Member() + i % 2;
      float& score = scores[i / 2].at[part + i % 2];
      score =
          from <= key && key < to ? score * plan().scale : -std::numeric_limits<float>::infinity();
      peak = fmaxf(peak, score);
    }
    peak = InGroup(peak, [](float a, float b) { return fmaxf(a, b); });
    const float shrink = Exp(query.peak - peak);
    float total = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      float& weight = scores[i / 2].at[part + i % 2];
      weight = Exp(weight - peak);
      total += weight;
      if constexpr (!kExact) weight = Fragment::High(weight);
    }
    query.peak = peak;
    query.total = query.total * shrink + total;
    return shrink;
  }

  __device__ void AddValues(int64_t head, int64_t first, int64_t last, const Fragment (&weights)[2],
                            const float (&shrink)[2], Fragment (&sums)[kWidth / 32][4]) const {
#pragma unroll
    for (int c = 0; c < kWidth / 32; ++c) {
      Four values[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int64_t key = Min(first + i / 2 * 8 + 2 * Member() + i % 2, last - 1);
        values[i] = Read(plan().value[head].At(key, 0), 32 * c + 4 * Group(), plan().value_width);
      }
#pragma unroll
      for (int e = 0; e < 4; ++e) {
        Fragment block;  // Tensor cores round towards zero, so they keep no long sum.
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const float (&w)[4] = weights[half].at;
          block.AddProduct<kExact>({w[0], w[2], w[1], w[3]},
                                   {values[2 * half].at[e], values[2 * half + 1].at[e]});
        }
#pragma unroll
        for (int i = 0; i < 4; ++i)
          sums[c][e].at[i] = sums[c][e].at[i] * shrink[i / 2] + block.at[i];
      }
    }
  }

  // Returns whether the row is finite. One that is not is left for Redo.
  __device__ bool Write(const Query& query, int64_t head, const Fragment (&sums)[kWidth / 32][4],
                        int part) const {
    const float scale = 1 / InGroup(query.total, Plus());
    float probe = 0 * scale;
#pragma unroll
    for (int i = 0; i < kWidth / 4; ++i) probe += 0 * sums[i / 8][i % 4].at[part + i / 4 % 2];
    if (InGroup(probe, Plus()) != 0) return false;
#pragma unroll
    for (int i = 0; i < kWidth / 16; ++i) {
      const int column = i / 2 * 32 + (2 * Member() + i % 2) * 4;
      Four results;
#pragma unroll
      for (int e = 0; e < 4; ++e) Store(results.at, e, sums[i / 2][e].at[part + i % 2] * scale);
      results.Store(plan().out[head].At(query.row, column),
                    Min(static_cast<int>(plan().value_width) - column, 4));
    }
    return true;
  }

  __device__ __noinline__ void Redo(int64_t thread) const { plain(thread); }

  // Zeros past the width.
  __device__ Four Read(const T* row, int column, int64_t width) const {
    Four four = {};
    if (is_aligned) return column < width ? Four::LoadAligned(row + column) : four;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (column + i < width) four.at[i] = row[column + i];
    }
    return four;
  }

  __device__ static float InGroup(float value, const auto& combine) {
    return cuda::CombineInWarp(value, 1, 4, cuda::kWholeWarp, combine);
  }
  __device__ static int Group() { return threadIdx.x % cuda::kWarp / 4; }
  __device__ static int Member() { return threadIdx.x % 4; }
  __device__ const AttentionPlan<T>& plan() const { return plain.plan; }

  Plain plain;
  device::Divider by_heads;
  bool is_aligned;  // Every row is made of whole, aligned packs.
};

template <typename Warp>
__global__ void EachAttentionWarp(int64_t count, const __grid_constant__ Warp warp) {
  const int64_t number = device::ThreadNumber() / cuda::kWarp;
  if (number < count) warp(number);
}

template <typename T, typename Plain>
void AttendOnTensorCores(const Launch& launch, const AttentionPlan<T>& plan, const Plain& plain) {
  bool is_aligned = (plan.width | plan.value_width) % 4 == 0;
  for (const Heads<const T>& heads : {plan.query, plan.key, plan.value}) {
    is_aligned &= device::Pack<T, 4>::IsAligned(heads.data) &&
                  (heads.row_stride | heads.head_stride) % 4 == 0;
  }
  const int64_t warps = CeilDiv<int64_t>(plan.rows, kAttentionRows) * plan.heads;
  const auto run = [&]<typename Warp>(TypeTag<Warp>) {
    cuda::LaunchKernel(launch, EachAttentionWarp<Warp>, device::BlocksFor(warps * cuda::kWarp, 64),
                       64, warps, Warp{plain, device::Divider(plan.heads), is_aligned});
  };
  const int64_t width = std::max(plan.width, plan.value_width);
  if (width <= 32) return run(TypeTag<AttendWarp<T, 32, Plain>>());
  if (width <= 64) return run(TypeTag<AttendWarp<T, 64, Plain>>());
  run(TypeTag<AttendWarp<T, kWidestOnTensorCores, Plain>>());
}

}  // namespace loden::internal

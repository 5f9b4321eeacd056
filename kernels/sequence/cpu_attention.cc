// Scores are held with a row for each key and a column for each query. So keys and values are read
// as they lie, and several short sequences can share a vector.

#include <algorithm>
#include <array>

#include "loden/framework/patterns/convert.h"
#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/kernels/dense/product_loops.h"
#include "loden/kernels/dense/scratch.h"
#include "loden/kernels/sequence/attention_plan.h"
#include "loden/kernels/sequence/running_softmax.h"

namespace loden::internal {
namespace {

constexpr int64_t kMaxQueries = 64;
constexpr int64_t kMaxKeys = 128;
// Sequences share a block while they fit in the widest vector.
constexpr int64_t kSharedQueries = 16;
constexpr int64_t kNarrowValues = 8;

// Consecutive queries, and the keys that each sees.
struct Block {
  RowRange AllKeys() const { return {keys[0].first, keys[size - 1].last}; }
  bool IsShared() const { return keys[0].first != keys[size - 1].first; }

  int64_t first = 0;
  int64_t size = 0;
  std::array<RowRange, kMaxQueries> keys;
};

// Rounds weights to bfloat16, and pairs up their rows.
void PairUp(BFloat16Pair* to, const float* weights, int64_t rows, int64_t pitch) {
  RunVectorized([=](auto bytes) {
    using Lanes = cpu::Lanes<float, bytes / sizeof(float)>;
    const auto pair = [](float first, float second) {
      return (BitCast<uint32_t>(first) + 0x8000) >> 16 |
             ((BitCast<uint32_t>(second) + 0x8000) & 0xffff0000);
    };
    for (int64_t i = 0; i < rows; i += 2) {
      for (int64_t j = 0; j < pitch; j += bytes / sizeof(float)) {
        const float* above = weights + i * pitch + j;
        Lanes::Load(above)
            .Map(pair, i + 1 < rows ? Lanes::Load(above + pitch) : Lanes::All(0))
            .Store(reinterpret_cast<uint32_t*>(to + i / 2 * pitch + j));
      }
    }
  });
}

// Multiplies each row by its factor. The pitch is whole vectors.
template <typename A>
void ScaleRows(A* matrix, int64_t rows, int64_t pitch, const A* factors) {
  RunVectorized([=](auto bytes) {
    constexpr int kLanes = bytes / sizeof(A);
    using Lanes = cpu::Lanes<A, kLanes>;
    for (int64_t i = 0; i < rows; ++i) {
      const A factor = factors[i];
      if (factor == 1) continue;
      for (A* at = matrix + i * pitch; at < matrix + (i + 1) * pitch; at += kLanes)
        Lanes::Load(at).Map([=](A x) { return x * factor; }).Store(at);
    }
  });
}

// Divides each row by its total.
template <typename T, typename A>
void WriteRows(StridedMatrix<T> out, StridedMatrix<A> sums, int64_t rows, int64_t columns,
               const A* totals) {
  RunVectorized([=](auto /*bytes*/) {
    for (int64_t i = 0, count = columns; i < rows; ++i) {
      T* to = out.At(i, 0);
      const A* from = sums.At(i, 0);
      const A factor = 1 / totals[i];
#pragma omp simd
      for (int64_t j = 0; j < count; ++j) Store(to, j, from[j] * factor);
    }
  });
}

template <typename A>
bool HasNan(const A* values, int64_t count) {
  int found = 0;
  RunVectorized([=, &found](auto /*bytes*/) {
    int any = 0;
#pragma omp simd reduction(| : any)
    for (int64_t i = 0; i < count; ++i) any |= IsNan(values[i]) ? 1 : 0;
    found = any;
  });
  return found != 0;
}

template <typename T>
class Attender {
 public:
  Attender(const Context& ctx, const AttentionPlan<T>& plan)
      : plan_(plan), queries_(ctx), scores_(ctx), sums_(ctx), packed_(ctx), paired_(ctx) {}

  void Run(RowRange rows, RowRange heads) {
    Block block;
    int64_t sequence = plan_.SequenceOf(rows.first);
    for (block.first = rows.first; block.first < rows.last; block.first += block.size) {
      Gather(block, sequence, rows.last);
      const int64_t next = block.first + block.size;
      const bool prefetch = is_far_ && block.AllKeys().size() <= kMaxQueries;
      for (int64_t head = heads.first; head < heads.last; ++head) {
        if (prefetch && head + 1 < heads.last) Prefetch({block.first, next}, head + 1);
        if (prefetch && head + 1 == heads.last)
          Prefetch({next, std::min(next + block.size, rows.last)}, heads.first);
        Attend(block, head);
      }
    }
  }

 private:
  using A = ComputeType<T>;
  using Matrix = StridedMatrix<const T>;
  static constexpr bool kMayPair = std::is_same_v<T, BFloat16>;

  // Takes the next rows of one sequence, or all of several short ones.
  void Gather(Block& block, int64_t& sequence, int64_t end) const {
    const int64_t limit = std::min(end - block.first, kMaxQueries);
    for (block.size = 0; block.size < limit; ++block.size) {
      const int64_t row = block.first + block.size;
      if (plan_.sequences.end(sequence) <= row) {
        while (plan_.sequences.end(sequence) <= row) ++sequence;
        if (block.size > 0 && plan_.sequences.end(sequence) - block.first > kSharedQueries) return;
      }
      block.keys[block.size] = plan_.KeysOf(row, sequence);
    }
  }

  // Short sequences spend most of their time waiting for rows, which lie far apart.
  void Prefetch(RowRange rows, int64_t head) const {
    constexpr int64_t kLine = 64 / sizeof(T);
    for (int64_t row = rows.first; row < rows.last; ++row) {
      for (int64_t j = 0; j < plan_.width; j += kLine) {
        __builtin_prefetch(plan_.query[head].At(row, j), 0, 2);
        __builtin_prefetch(plan_.key[head].At(row, j), 0, 2);
      }
      for (int64_t j = 0; j < plan_.value_width; j += kLine) {
        __builtin_prefetch(plan_.value[head].At(row, j), 0, 2);
        __builtin_prefetch(plan_.out[head].At(row, j), 0, 2);
      }
    }
  }

  void Attend(const Block& block, int64_t head) {
    const int64_t pitch = RoundUp(block.size, loops_.lanes);
    const RowRange all = block.AllKeys();
    const A* queries = PackQueries(plan_.query[head].From(block.first, 0), block.size, pitch);
    const StridedMatrix<A> scores{scores_.Take(std::min(all.size(), kMaxKeys) * pitch), pitch};
    const StridedMatrix<A> sums{sums_.Take(block.size * value_pitch_), value_pitch_};
    std::fill_n(sums.data, block.size * value_pitch_, 0);
    for (int64_t first = all.first; first < all.last; first += kMaxKeys) {
      const RowRange keys{first, std::min(first + kMaxKeys, all.last)};
      Score(plan_.key[head].From(first, 0), keys.size(), queries, scores);
      Mask(block, first, pitch);
      softmax_.Weigh(scores.data, keys.size(), pitch, plan_.scale, first == all.first);
      if (first > all.first) ScaleRows(sums.data, block.size, value_pitch_, softmax_.shrink);
      AddValues(block, keys, scores.ReadOnly(), plan_.value[head], sums);
    }
    // A value from a later row has no weight, but zero times an infinity or NaN is NaN.
    if (plan_.causal && block.size > 1 && HasNan(sums.data, block.size * value_pitch_)) {
      for (int64_t i = 0; i < block.size; ++i) Attend({block.first + i, 1, {block.keys[i]}}, head);
      return;
    }
    WriteRows(plan_.out[head].From(block.first, 0), sums, block.size, plan_.value_width,
              softmax_.total);
  }

  // Transposed, and in pairs if the processor has those.
  const A* PackQueries(const Matrix& queries, int64_t count, int64_t pitch) {
    A* packed = queries_.Take(plan_.width * pitch);
    if constexpr (kMayPair) {
      if (pairs_ != nullptr) {
        pairs_->pack(reinterpret_cast<BFloat16Pair*>(packed), pitch, queries.Transposed(),
                     plan_.width, count);
        return packed;
      }
    }
    loops_.pack(packed, pitch, queries.Transposed(), plan_.width, count);
    return packed;
  }

  void Score(const Matrix& keys, int64_t count, const A* queries, const StridedMatrix<A>& scores) {
    const int64_t pitch = scores.row_stride;
    if constexpr (kMayPair) {
      if (pairs_ != nullptr) {
        const auto* paired = reinterpret_cast<const BFloat16Pair*>(queries);
        return pairs_->multiply({count, pitch, plan_.width}, keys,
                                {paired, pitch, loops_.panel_width}, scores, false);
      }
    }
    loops_.multiply_packed({count, pitch, plan_.width}, Widened(keys, count, plan_.width),
                           {queries, pitch, loops_.panel_width}, scores, false);
  }

  void Mask(const Block& block, int64_t first_key, int64_t pitch) {
    for (int64_t j = 0; j < pitch; ++j) {
      const RowRange seen = block.keys[std::min(j, block.size - 1)];
      softmax_.first_seen[j] = std::clamp<int64_t>(seen.first - first_key, 0, kMaxKeys);
      softmax_.last_seen[j] = std::clamp<int64_t>(seen.last - first_key, 0, kMaxKeys);
    }
  }

  // For each sequence apart, so that none meets another's values.
  void AddValues(const Block& block, RowRange keys, const StridedMatrix<const A>& weights,
                 const Matrix& values, const StridedMatrix<A>& sums) {
    for (int64_t i = 0, next = 0; i < block.size; i = next) {
      next = block.IsShared() ? i + 1 : block.size;
      while (next < block.size && block.keys[next].first == block.keys[i].first) ++next;
      const RowRange seen{std::max(keys.first, block.keys[i].first),
                          std::min(keys.last, block.keys[next - 1].last)};
      if (seen.size() <= 0) continue;
      AddProduct({next - i, plan_.value_width, seen.size()},
                 weights.From(seen.first - keys.first, i), values.From(seen.first, 0),
                 sums.From(i, 0));
    }
  }

  // Packing pays only for more queries than sequences that share a block have.
  void AddProduct(const ProductSize& size, const StridedMatrix<const A>& weights,
                  const Matrix& values, const StridedMatrix<A>& sums) {
    if (size.m <= kSharedQueries) {
      return loops_.multiply(size, weights.Transposed(),
                             {values.data, values.row_stride, loops_.panel_width}, sums, true);
    }
    if (size.n <= kNarrowValues) return AddNarrowProduct(size, weights, values, sums);
    if constexpr (kMayPair) {
      if (pairs_ != nullptr) {
        const int64_t depth = CeilDiv(size.k, 2);
        BFloat16Pair* left = paired_.Take(depth * weights.row_stride);
        PairUp(left, weights.data, size.k, weights.row_stride);
        auto* right = reinterpret_cast<BFloat16Pair*>(packed_.Take(depth * value_pitch_));
        pairs_->pack(right, value_pitch_, values, size.k, size.n);
        return pairs_->multiply(size, PairedColumns(left, weights.row_stride),
                                {right, value_pitch_, loops_.panel_width}, sums, true);
      }
    }
    loops_.multiply_packed(size, weights.Transposed(),
                           {Pack(values, size.k, size.n).data, value_pitch_, loops_.panel_width},
                           sums, true);
  }

  // Values that would not fill a vector leave its lanes to the queries.
  void AddNarrowProduct(const ProductSize& size, const StridedMatrix<const A>& weights,
                        const Matrix& values, const StridedMatrix<A>& sums) {
    std::array<A, kNarrowValues * kMaxQueries> transposed;
    loops_.multiply_packed({size.n, size.m, size.k}, Widened(values, size.k, size.n).Transposed(),
                           {weights.data, weights.row_stride, loops_.panel_width},
                           {transposed.data(), kMaxQueries}, false);
    for (int64_t j = 0; j < size.n; ++j) {
      for (int64_t i = 0; i < size.m; ++i) *sums.At(i, j) += transposed[j * kMaxQueries + i];
    }
  }

  StridedMatrix<const A> Widened(const Matrix& matrix, int64_t rows, int64_t columns) {
    if constexpr (HalfType<T>) {
      return Pack(matrix, rows, columns);
    } else {
      return matrix;
    }
  }

  StridedMatrix<const A> Pack(const Matrix& matrix, int64_t rows, int64_t columns) {
    const int64_t pitch = RoundUp(columns, loops_.lanes);
    A* packed = packed_.Take(rows * pitch);
    loops_.pack(packed, pitch, matrix, rows, columns);
    return {packed, pitch};
  }

  const AttentionPlan<T>& plan_;
  const ProductLoops<T>& loops_ = ProductLoops<T>::Best();
  const PairLoops* pairs_ = kMayPair ? PairLoops::Best() : nullptr;
  const int64_t value_pitch_ = RoundUp(plan_.value_width, loops_.lanes);
  // Whether the tensors outgrow the nearer caches.
  const bool is_far_ = plan_.rows * plan_.heads * plan_.value_width * sizeof(T) > (256 << 10);
  RunningSoftmax<A, kMaxQueries> softmax_;
  Scratch<A> queries_;
  Scratch<A> scores_;
  Scratch<A> sums_;
  Scratch<A> packed_;
  Scratch<BFloat16Pair> paired_;
};

}  // namespace

// A task has some rows, wherever sequences begin, and one head or all of them.
template <typename T>
void AttendOnCpu(const Context& ctx, const AttentionPlan<T>& plan) {
  constexpr int64_t kEnoughTasks = 16;
  const int64_t row_work =
      (plan.sequences.max_length + kSharedQueries) * CeilDiv(plan.width + plan.value_width, 32);
  if (cpu::IsSmall(plan.rows * plan.heads, row_work, 4096))
    return Attender<T>(ctx, plan).Run({0, plan.rows}, {0, plan.heads});
  const int64_t rows = kMaxQueries * (plan.rows >= 8 * kMaxQueries * kEnoughTasks ? 4 : 1);
  const int64_t chunks = CeilDiv(plan.rows, rows);
  const int64_t heads = chunks >= kEnoughTasks && plan.sequences.max_length < 512 ? plan.heads : 1;
  cpu::RunTasks(ctx, chunks * (plan.heads / heads), [&](int64_t task) {
    const int64_t row = task % chunks * rows;
    const int64_t head = task / chunks * heads;
    Attender<T>(ctx, plan).Run({row, std::min(row + rows, plan.rows)}, {head, head + heads});
  });
}

template void AttendOnCpu(const Context&, const AttentionPlan<Float16>&);
template void AttendOnCpu(const Context&, const AttentionPlan<BFloat16>&);
template void AttendOnCpu(const Context&, const AttentionPlan<float>&);
template void AttendOnCpu(const Context&, const AttentionPlan<double>&);

}  // namespace loden::internal

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "loden/core/arithmetic.h"
#include "loden/kernels/dense/product_loops.h"
#include "loden/kernels/dense/scratch.h"

namespace loden::internal {

// Up to so many rows, a product reads its right operand as it lies: packing would not pay.
template <typename T>
inline constexpr int64_t kStreamedRows = HalfType<T> ? 8 : 24;

// Multiplies on one thread, in blocks that stay in the caches. It copies an operand only where that
// pays, so a small product goes straight to the innermost loops. Each operand has a stride of 1,
// and no extent is zero.
template <typename T>
class TileMultiplier {
 public:
  using A = ComputeType<T>;
  using Matrix = StridedMatrix<const T>;

  explicit TileMultiplier(const Context& ctx) : a_block_(ctx), b_block_(ctx) {}

  // Sets `c`.
  void Multiply(const ProductSize& size, const Matrix& a, const Matrix& b,
                const StridedMatrix<A>& c) {
    const ProductSize swapped{size.n, size.m, size.k};
    if (SuitsDots(size, a, b)) {
      DotLoop<T, A> dot = loops_.dot;
      if constexpr (kMayPair) dot = pairs_ == nullptr ? dot : pairs_->dot;
      if (size.n <= size.m) return dot(size, a, b, c);
      return dot(swapped, b.Transposed(), a.Transposed(), c.Transposed());
    }
    if (size.n == 1 && a.row_stride == 1 && c.row_stride == 1)
      return MultiplyWide(swapped, b.Transposed(), a.Transposed(), c.Transposed());
    if constexpr (kMayPair) {
      if (SuitsPairs(size, b)) return MultiplyPairs(pairs_->multiply, size, a, b, c);
    }
    MultiplyWide(size, a, b, c);
  }

  // Whether the totals are complete in one go, and can be rounded straight to bfloat16.
  bool CanNarrow(const ProductSize& size, const Matrix& a, const Matrix& b) const {
    return size.k <= 2 * kBlockDepth && size.n > 1 && SuitsPairs(size, b) && !SuitsDots(size, a, b);
  }
  void MultiplyAndNarrow(const ProductSize& size, const Matrix& a, const Matrix& b,
                         const StridedMatrix<T>& c) {
    MultiplyPairs(pairs_->multiply_and_narrow, size, a, b, c);
  }

 private:
  static constexpr bool kMayPair = std::is_same_v<T, BFloat16>;
  static constexpr int64_t kBlockDepth = 256;
  static constexpr int64_t kBlockRows = 48;
  // As many long rows as the processor can follow at once.
  static constexpr int64_t kStreamedDepth = 16;

  // Whether a block of runs that are this many elements apart fits in the nearest cache.
  static bool IsCompact(int64_t depth, int64_t stride) {
    return std::min(depth, kBlockDepth) * std::abs(stride) <= (32 << 10) / int64_t{sizeof(T)};
  }

  static bool SuitsDots(const ProductSize& size, const Matrix& a, const Matrix& b) {
    const int64_t side = std::min(size.m, size.n);
    return a.column_stride == 1 && b.row_stride == 1 && side <= 8 && size.k >= 8 * side;
  }

  bool SuitsPairs(const ProductSize& size, const Matrix& b) const {
    if (pairs_ == nullptr) return false;
    return b.column_stride != 1 ||
           size.m > (IsCompact(size.k, b.row_stride) ? 2 : kStreamedRows<T>);
  }

  void MultiplyWide(const ProductSize& size, const Matrix& a, const Matrix& b,
                    const StridedMatrix<A>& c) {
    const bool compact = IsCompact(size.k, b.row_stride);
    const bool in_place = b.column_stride == 1 && (compact || size.m <= kStreamedRows<T>);
    const int64_t depth = in_place && !compact ? kStreamedDepth : kBlockDepth;
    for (int64_t k = 0; k < size.k; k += depth) {
      const ProductSize block{size.m, size.n, std::min(depth, size.k - k)};
      if (in_place) {
        MultiplyRows(loops_.multiply, block, a.From(0, k),
                     {b.At(k, 0), b.row_stride, loops_.panel_width}, c, k > 0);
      } else {
        MultiplyRows(loops_.multiply_packed, block, a.From(0, k),
                     PackPanels(loops_.pack, block, b.From(k, 0)), c, k > 0);
      }
    }
  }

  template <typename B>
  void MultiplyRows(MultiplyLoop<A, B, A> multiply, const ProductSize& size, const Matrix& a,
                    const Panels<B>& b, const StridedMatrix<A>& c, bool add) {
    if constexpr (std::is_same_v<T, A>) {
      if (a.column_stride == 1 || size.k <= kStreamedDepth || IsCompact(size.k, a.column_stride))
        return multiply(size, a, b, c, add);
    }
    const int64_t pitch = RoundUp(size.k, loops_.lanes);
    A* block = a_block_.Take(std::min(size.m, kBlockRows) * pitch);
    for (int64_t row = 0; row < size.m; row += kBlockRows) {
      const int64_t rows = std::min(kBlockRows, size.m - row);
      loops_.pack(block, pitch, a.From(row, 0), rows, size.k);
      multiply({rows, size.n, size.k}, {block, pitch}, b, c.From(row, 0), add);
    }
  }

  template <typename C>
  void MultiplyPairs(MultiplyLoop<BFloat16, BFloat16Pair, C> multiply, const ProductSize& size,
                     const Matrix& a, const Matrix& b, const StridedMatrix<C>& c) {
    for (int64_t k = 0; k < size.k; k += 2 * kBlockDepth) {
      const int64_t depth = std::min(2 * kBlockDepth, size.k - k);
      const auto panels = PackPanels(pairs_->pack, {size.m, size.n, depth}, b.From(k, 0));
      if (a.column_stride == 1) {
        multiply({size.m, size.n, depth}, a.From(0, k), panels, c, k > 0);
        continue;
      }
      auto* block = reinterpret_cast<BFloat16Pair*>(a_block_.Take(CeilDiv(depth, 2) * kBlockRows));
      for (int64_t row = 0; row < size.m; row += kBlockRows) {
        const int64_t rows = std::min(kBlockRows, size.m - row);
        pairs_->pack(block, kBlockRows, a.From(row, k).Transposed(), depth, rows);
        multiply({rows, size.n, depth}, PairedColumns(block, kBlockRows), panels, c.From(row, 0),
                 k > 0);
      }
    }
  }

  template <typename Packed>
  Panels<Packed> PackPanels(PackLoop<Packed, T> pack, const ProductSize& size, const Matrix& b) {
    constexpr int64_t kPerLane = std::is_same_v<Packed, A> ? 1 : 2;
    const int64_t depth = CeilDiv(size.k, kPerLane);
    const int64_t width = std::min(loops_.panel_width, RoundUp(size.n, loops_.lanes));
    const int64_t columns = size.n <= width ? width : RoundUp(size.n, width);
    auto* panels = reinterpret_cast<Packed*>(b_block_.Take(depth * columns));
    // A few rows at a time, so that they are read from end to end.
    const int64_t step = b.column_stride == 1 && columns > width ? kStreamedDepth : size.k;
    for (int64_t k = 0; k < size.k; k += step) {
      for (int64_t column = 0; column < size.n; column += width) {
        pack(panels + column * depth + k / kPerLane * width, width, b.From(k, column),
             std::min(step, size.k - k), std::min(width, size.n - column));
      }
    }
    return {panels, width, width * depth};
  }

  const ProductLoops<T>& loops_ = ProductLoops<T>::Best();
  const PairLoops* pairs_ = kMayPair ? PairLoops::Best() : nullptr;
  Scratch<A> a_block_;
  Scratch<A> b_block_;
};

}  // namespace loden::internal

#include "loden/kernels/dense/cpu_matmul.h"

#include <algorithm>

#include "loden/framework/patterns/cpu/runs.h"
#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/framework/patterns/vectorized.h"
#include "loden/kernels/dense/onednn_matmul.h"
#include "loden/kernels/dense/product_tiles.h"
#include "loden/kernels/dense/tile_multiplier.h"

namespace loden::internal {
namespace {

// Its call costs microseconds, and it repacks even an operand that is read only once.
bool SuitsOneDnn(const ProductLayout& layout) {
  const auto [m, n, k] = layout.size;
  const auto is_plain = [](const OperandLayout& matrix, int64_t rows, int64_t columns) {
    return matrix.row_stride >= columns || matrix.column_stride >= rows;
  };
  return std::min({m, n, k}) > 8 && CostOf(layout.size) > kTaskCost && is_plain(layout.a, m, k) &&
         is_plain(layout.b, k, n) && HasMatrixUnit();
}

template <typename A>
void AddAndActivate(A* sums, const A* bias, int64_t count, Activation activation) {
  VisitActivation(activation, [&]<typename Apply>(Apply) {
    RunVectorized([=](auto /*bytes*/) {
      A* values = sums;
      const A* offsets = bias;
      const int64_t size = count;
#pragma omp simd
      for (int64_t i = 0; i < size; ++i) values[i] = Apply()(values[i] + offsets[i]);
    });
  });
}

template <typename T>
void Narrow(T* to, const float* from, int64_t count) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    if (const PairLoops* pairs = PairLoops::Best()) return pairs->narrow(to, from, count);
  }
  cpu::ConvertRun(to, kDataTypeOf<T>, from, DataType::kFloat32, count);
}

// Enough to make a call worth while.
int64_t RowsInARun(int64_t columns) { return columns >= 128 ? 1 : columns >= 8 ? 16 : 64; }

template <typename T>
class TileTask {
 public:
  TileTask(const Context& ctx, const Products<T>& products, bool by_onednn)
      : ctx_(ctx), products_(products), by_onednn_(by_onednn) {}

  void Run(const Tile& tile) const {
    const ProductSize& whole = products_.layout.size;
    const StridedMatrix<T> out =
        StridedMatrix<T>{products_.out, whole.n}.From(tile.entry * whole.m + tile.row, tile.column);
    if constexpr (std::is_same_v<T, A>) {
      Multiply(tile, out);
      Finish(tile, out, out);
    } else {
      if constexpr (std::is_same_v<T, BFloat16>) {
        if (!HasEpilogue() && !IsTiny(tile.size) && TryWithoutSums(tile, out)) return;
      }
      Scratch<A> scratch(ctx_);
      const StridedMatrix<A> sums{scratch.Take(tile.entries * tile.size.m * tile.size.n),
                                  tile.size.n};
      Multiply(tile, sums);
      Finish(tile, sums, out);
    }
  }

 private:
  using A = ComputeType<T>;
  using Matrix = StridedMatrix<const T>;

  std::pair<Matrix, Matrix> OperandsOf(const Tile& tile, int64_t entry) const {
    const ProductLayout& layout = products_.layout;
    const ProductLayout::Offsets offsets = layout.OffsetsOf(tile.entry + entry);
    return {layout.a.At(products_.a + offsets.a).From(tile.row, 0),
            layout.b.At(products_.b + offsets.b).From(0, tile.column)};
  }

  bool HasEpilogue() const {
    return products_.bias != nullptr || products_.activation != Activation::kNone;
  }

  // Rounds totals straight from the registers, if a tile is shallow enough.
  bool TryWithoutSums(const Tile& tile, const StridedMatrix<T>& out) const {
    TileMultiplier<T> multiplier(ctx_);
    for (int64_t entry = 0; entry < tile.entries; ++entry) {
      const auto [a, b] = OperandsOf(tile, entry);
      const StridedMatrix<T> c = out.From(entry * tile.size.m, 0);
      if (by_onednn_ && tile.size.k <= kPartDepth) {
        MultiplyByOneDnn(ctx_, tile.size, a, b, c);
      } else if (tile.size.k > 0 && multiplier.CanNarrow(tile.size, a, b)) {
        multiplier.MultiplyAndNarrow(tile.size, a, b, c);
      } else {
        return false;
      }
    }
    return true;
  }

  void Multiply(const Tile& tile, const StridedMatrix<A>& sums) const {
    if (IsTiny(tile.size)) return MultiplyTiny(tile, sums);
    TileMultiplier<T> multiplier(ctx_);
    for (int64_t entry = 0; entry < tile.entries; ++entry) {
      const auto [a, b] = OperandsOf(tile, entry);
      const StridedMatrix<A> c = sums.From(entry * tile.size.m, 0);
      if (tile.size.k > 0 && tile.size.k <= kPartDepth) {
        MultiplyPart(multiplier, tile.size, a, b, c);
      } else {
        SumParts(tile.size, a, b, c);
      }
    }
  }

  static bool IsTiny(const ProductSize& size) {
    return size.k > 0 && std::max(size.m, size.k) <= kTinySide &&
           size.n <= ProductLoops<T>::Best().lanes;
  }

  // In runs along the batch's last axis.
  void MultiplyTiny(const Tile& tile, const StridedMatrix<A>& sums) const {
    const ProductLayout& layout = products_.layout;
    const bool several = tile.entries > 1;
    for (int64_t entry = 0, count = 1; entry < tile.entries; entry += count) {
      if (several) {
        count = std::min(tile.entries - entry,
                         layout.batch.back() - (tile.entry + entry) % layout.batch.back());
      }
      const auto [a, b] = OperandsOf(tile, entry);
      ProductLoops<T>::Best().multiply_tiny(
          tile.size, count, {a, several ? layout.a.batch_strides.back() : 0},
          {b, several ? layout.b.batch_strides.back() : 0}, sums.From(entry * tile.size.m, 0));
    }
  }

  void MultiplyPart(TileMultiplier<T>& multiplier, const ProductSize& size, const Matrix& a,
                    const Matrix& b, const StridedMatrix<A>& c) const {
    if constexpr (std::is_same_v<T, BFloat16>) {
      if (by_onednn_) return MultiplyByOneDnn(ctx_, size, a, b, c);
    }
    multiplier.Multiply(size, a, b, c);
  }

  // The parts are tasks of their own, since a deep product may have only one tile.
  [[gnu::noinline]] void SumParts(const ProductSize& size, const Matrix& a, const Matrix& b,
                                  const StridedMatrix<A>& c) const {
    const Cut<256> depth(size.k, kPartDepth);
    const int64_t parts = depth.pieces;
    Scratch<A> scratch(ctx_);
    const StridedMatrix<A> partials{scratch.Take(parts * size.m * size.n), size.n};
    const int64_t grain = ItemsPerTask({size.m, size.n, kPartDepth});
    cpu::RunTasks(ctx_, CeilDiv(parts, grain), [&](int64_t task) {
      TileMultiplier<T> multiplier(ctx_);
      for (int64_t part = task * grain; part < std::min(parts, (task + 1) * grain); ++part) {
        const int64_t k = depth.Begin(part);
        MultiplyPart(multiplier, {size.m, size.n, depth.Size(part)}, a.From(0, k), b.From(k, 0),
                     partials.From(part * size.m, 0));
      }
    });
    Scratch<double> row_scratch(ctx_);
    double* totals = row_scratch.Take(size.n);
    for (int64_t i = 0; i < size.m; ++i) {
      std::fill_n(totals, size.n, 0);
      for (int64_t part = 0; part < parts; ++part) {
        const A* row = partials.At(part * size.m + i, 0);
        for (int64_t j = 0; j < size.n; ++j) totals[j] += row[j];
      }
      std::copy_n(totals, size.n, c.At(i, 0));
    }
  }

  // Adds the bias, activates and narrows. Short rows that adjoin make one run.
  void Finish(const Tile& tile, const StridedMatrix<A>& sums, const StridedMatrix<T>& out) const {
    if (!HalfType<T> && !HasEpilogue()) return;
    const int64_t rows = tile.entries * tile.size.m;
    const int64_t columns = tile.size.n;
    const int64_t step = out.row_stride == columns ? std::min(rows, RowsInARun(columns)) : 1;
    Scratch<A> scratch(ctx_);
    const A* bias = HasEpilogue() ? RepeatBias(tile, step, scratch.Take(step * columns)) : nullptr;
    for (int64_t row = 0; row < rows; row += step) {
      const int64_t count = std::min(step, rows - row) * columns;
      if (bias != nullptr) AddAndActivate(sums.At(row, 0), bias, count, products_.activation);
      if constexpr (HalfType<T>) Narrow(out.At(row, 0), sums.At(row, 0), count);
    }
  }

  const A* RepeatBias(const Tile& tile, int64_t rows, A* to) const {
    const int64_t columns = tile.size.n;
    if (products_.bias == nullptr) {
      std::fill_n(to, columns, 0);
    } else {
      cpu::ConvertRun(to, kDataTypeOf<A>, products_.bias + tile.column, kDataTypeOf<T>, columns);
    }
    for (int64_t row = 1; row < rows; ++row) std::copy_n(to, columns, to + row * columns);
    return to;
  }

  const Context& ctx_;
  const Products<T>& products_;
  bool by_onednn_;
};

}  // namespace

template <typename T>
void MultiplyOnCpu(const Context& ctx, const Products<T>& products) {
  const ProductSize whole = products.layout.size;
  const int64_t count = products.layout.CountEntries();
  const bool by_onednn = std::is_same_v<T, BFloat16> && SuitsOneDnn(products.layout);
  const TileTask<T> worker(ctx, products, by_onednn);
  if (CostOf(whole) * static_cast<double>(count) < 2 * kTaskCost)
    return worker.Run({0, count, 0, 0, whole});
  const Tiling tiles(whole, count);
  cpu::RunTasks(ctx, tiles.count(), [&](int64_t task) { worker.Run(tiles[task]); });
}

template void MultiplyOnCpu(const Context&, const Products<Float16>&);
template void MultiplyOnCpu(const Context&, const Products<BFloat16>&);
template void MultiplyOnCpu(const Context&, const Products<float>&);
template void MultiplyOnCpu(const Context&, const Products<double>&);

}  // namespace loden::internal

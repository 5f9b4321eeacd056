// Highway includes this file again for each instruction set.

#include "loden/kernels/dense/product_loops.h"

#include <algorithm>
#include <bit>

#include "loden/core/cpu/isa.h"

#define HWY_DISABLED_TARGETS ~(HWY_BASELINE_TARGETS | HWY_AVX2 | HWY_AVX3)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dense/product_loops.cc"
#include <hwy/foreach_target.h>  // NOLINT(misc-header-include-cycle)
// Must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "loden/kernels/dense/product_vectors.h"

// An array of vectors stays in registers only if every loop over it is unrolled. With a sanitizer's
// checks in each copy, that is slow to compile.
#if HWY_IS_SANITIZER
#define LODEN_UNROLL _Pragma("GCC unroll 1")
#else
#define LODEN_UNROLL _Pragma("GCC unroll 16")
#endif

HWY_BEFORE_NAMESPACE();
namespace loden::internal::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

// How many vectors of totals the registers hold, beside the factors.
constexpr int kTotals = HWY_TARGET == HWY_AVX3 ? 24 : 12;
constexpr int kPanelVectors = kTotals / 6;

constexpr int Log2(int64_t power) { return std::countr_zero(static_cast<uint64_t>(power)); }

// Packs up to kSide contiguous columns, of up to kSide lanes. Parting even and odd lanes often
// enough transposes them.
template <int kSide, bool kPartial, typename Packed, typename T>
HWY_INLINE void PackSquare(Packed* to, int64_t pitch, const StridedMatrix<const T>& from,
                           int64_t rows, int64_t columns) {
  constexpr int kRounds = Log2(kSide);
  constexpr int64_t kStep = kPerLane<Packed, T>;
  if constexpr (kPartial && kSide > 4) {
    if (rows <= kStep * kSide / 2 && columns <= kSide / 2)
      return PackSquare<kSide / 2, true>(to, pitch, from, rows, columns);
  }
  const hn::CappedTag<Lane<T>, kSide> tag;
  hn::Vec<decltype(tag)> square[kSide];
  LODEN_UNROLL for (int i = 0; i < kSide; ++i) {
    square[i] = kPartial && i >= columns ? hn::Zero(tag)
                                         : LoadAs<Packed, kPartial>(from.At(0, i), rows, tag);
  }
  LODEN_UNROLL for (int round = 0; round < kRounds; ++round) {
    hn::Vec<decltype(tag)> parted[kSide];
    LODEN_UNROLL for (int i = 0; i < kSide / 2; ++i) {
      parted[i] = hn::ConcatEven(tag, square[2 * i + 1], square[2 * i]);
      parted[i + kSide / 2] = hn::ConcatOdd(tag, square[2 * i + 1], square[2 * i]);
    }
    LODEN_UNROLL for (int i = 0; i < kSide; ++i) square[i] = parted[i];
  }
  LODEN_UNROLL for (int i = 0; i < kSide; ++i) {
    if (kPartial && i * kStep >= rows) break;
    StoreAs<false>(hn::ZeroExtendResizeBitCast(Tag<T>(), tag, square[i]), to + i * pitch, 0);
  }
}

// One vector from a contiguous row or, for pairs, from that and the one `below`.
template <typename Packed, bool kPartial, typename T>
HWY_INLINE Vector<T> PackRow(const T* row, const T* below, int64_t count) {
  const Vector<T> wide = LoadAs<Lane<T>, kPartial>(row, count);
  if constexpr (kIsPair<Packed>) {
    const hn::RebindToUnsigned<Tag<T>> bits;
    const auto first = hn::BitCast(Tag<T>(), hn::ShiftRight<16>(hn::BitCast(bits, wide)));
    return below == nullptr ? first : hn::Or(first, LoadAs<Lane<T>, kPartial>(below, count));
  } else {
    return wide;
  }
}

template <typename Packed, typename T>
void Pack(Packed* to, int64_t pitch, const StridedMatrix<const T>& source, int64_t rows,
          int64_t columns) {
  constexpr int64_t kSide = kLanes<T>;
  constexpr int64_t kStep = kPerLane<Packed, T>;
  constexpr int64_t kAhead = 16;  // Rows lie too far apart for the processor to see them coming.
  const StridedMatrix<const T> from = source;  // No store can change it.
  if (from.column_stride == 1) {
    for (int64_t i = 0; i < rows; i += kStep, to += pitch) {
      for (int64_t j = 0; j < columns; j += kSide) {
        const T* row = from.data + i * from.row_stride + j;
        const T* below = i + 1 < rows ? row + from.row_stride : nullptr;
        if (rows >= kAhead) {
          LODEN_UNROLL for (int r = 0; r < kStep; ++r)
              hwy::Prefetch(row + (kAhead + r) * from.row_stride);
        }
        StoreAs<false>(j + kSide <= columns ? PackRow<Packed, false>(row, below, 0)
                                            : PackRow<Packed, true>(row, below, columns - j),
                       to + j, 0);
      }
    }
    return;
  }
  for (int64_t j = 0; j < columns; j += kSide) {
    for (int64_t i = 0; i < rows; i += kStep * kSide) {
      Packed* square = to + i / kStep * pitch + j;
      const int64_t height = std::min(kStep * kSide, rows - i);
      if (height == kStep * kSide && j + kSide <= columns) {
        PackSquare<kSide, false>(square, pitch, from.From(i, j), height, kSide);
      } else {
        PackSquare<kSide, true>(square, pitch, from.From(i, j), height, columns - j);
      }
    }
  }
}

// Multiplies by broadcasting elements of `a` over kVectors of a row of `b`. If kPartial, the last
// of those has only `last_lanes`.
template <typename A, typename B, typename C, int kVectors, bool kPartial>
struct Broadcasting {
  static constexpr int64_t kStep = kPerLane<B, A>;
  static constexpr int64_t kFarStride = 2048 / sizeof(A);
  static constexpr int64_t kLineSteps = 64 / sizeof(Lane<A>);

  template <int kCount, int kRows>
  HWY_INLINE void Step(const A* left, const B* right, Vector<A> (&totals)[kRows][kVectors]) const {
    Vector<A> row[kVectors];
    LODEN_UNROLL for (int j = 0; j < kVectors; ++j) row[j] = Load(right, j);
    LODEN_UNROLL for (int i = 0; i < kRows; ++i) {
      const Vector<A> factor = Broadcast<B, kCount>(left + i * a.row_stride);
      LODEN_UNROLL for (int j = 0; j < kVectors; ++j) {
        totals[i][j] = MultiplyAdd<B>(factor, row[j], totals[i][j]);
      }
    }
  }

  template <int kRows>
  HWY_INLINE void Block(const A* left, const B* right, C* out) const {
    Vector<A> totals[kRows][kVectors];
    LODEN_UNROLL for (int i = 0; i < kRows; ++i) {
      LODEN_UNROLL for (int j = 0; j < kVectors; ++j) {
        totals[i][j] = hn::Zero(Tag<A>());
        if (kVectors > 1) hwy::Prefetch(out + i * c.row_stride + j * kLanes<A>);
      }
    }
    // If the next block's rows lie pages apart, the processor cannot see them coming.
    const bool prefetch = kRows > 4 && a.row_stride >= kFarStride;
    for (int64_t remaining = depth / kStep; remaining > 0;) {
      int64_t steps = remaining;
      if (prefetch) {
        LODEN_UNROLL for (int i = 0; i < kRows; ++i) {
          hwy::Prefetch(left + (kRows + i) * a.row_stride);
        }
        steps = std::min(steps, kLineSteps);
      }
      remaining -= steps;
      do {
        Step<kStep>(left, right, totals);
        left += kStep * a.column_stride;
        right += b.row_stride;
      } while (--steps > 0);
    }
    if (depth % kStep != 0) Step<1>(left, right, totals);
    if (add) {
      LODEN_UNROLL for (int i = 0; i < kRows; ++i) {
        LODEN_UNROLL for (int j = 0; j < kVectors; ++j) {
          totals[i][j] = hn::Add(totals[i][j], Load(out + i * c.row_stride, j));
        }
      }
    }
    LODEN_UNROLL for (int i = 0; i < kRows; ++i, out += c.row_stride) {
      LODEN_UNROLL for (int j = 0; j < kVectors - 1; ++j) {
        StoreAs<false>(totals[i][j], out + j * kLanes<A>, 0);
      }
      StoreAs<kPartial>(totals[i][kVectors - 1], out + (kVectors - 1) * kLanes<A>, last_lanes);
    }
  }

  template <typename T>
  HWY_INLINE Vector<A> Load(const T* row, int j) const {
    return kPartial && j == kVectors - 1 ? LoadAs<Lane<A>, true>(row + j * kLanes<A>, last_lanes)
                                         : LoadAs<Lane<A>, false>(row + j * kLanes<A>, 0);
  }

  // Takes rows kRows at a time, and those that are left in smaller blocks.
  template <int kRows = std::min(kTotals / kVectors, 8)>
  HWY_INLINE void Sweep(int64_t row, int64_t rows, int64_t panels) const {
    if (row + kRows <= rows) row = SweepBlocks<kRows>(row, rows, panels);
    if constexpr (kRows > 1) {
      if (row < rows) Sweep<std::bit_ceil(unsigned{kRows}) / 2>(row, rows, panels);
    }
  }

  template <int kRows>
  HWY_NOINLINE int64_t SweepBlocks(int64_t row, int64_t rows, int64_t panels) const {
    const Broadcasting local = *this;  // No store can change it.
    do {
      for (int64_t panel = 0; panel < (kPartial ? 1 : panels); ++panel) {
        local.Block<kRows>(local.a.At(row, 0), local.b.data + panel * local.b.panel_stride,
                           local.c.At(row, 0) + panel * kVectors * kLanes<A>);
      }
      row += kRows;
    } while (row + kRows <= rows);
    return row;
  }

  StridedMatrix<const A> a;
  Panels<B> b;
  StridedMatrix<C> c;
  int64_t depth;
  int64_t last_lanes;
  bool add;
};

// For columns that do not fill a panel.
template <int kVectors = 1, typename A, typename B, typename C>
HWY_INLINE void MultiplyNarrow(const ProductSize& size, const StridedMatrix<const A>& a,
                               const Panels<B>& b, const StridedMatrix<C>& c, bool add) {
  const int64_t last_lanes = size.n - (kVectors - 1) * kLanes<A>;
  if constexpr (kVectors < kPanelVectors) {
    if (last_lanes > kLanes<A>) return MultiplyNarrow<kVectors + 1>(size, a, b, c, add);
  }
  Broadcasting<A, B, C, kVectors, true>{a, b, c, size.k, last_lanes, add}.Sweep(0, size.m, 1);
}

template <typename A, typename B, typename C>
void Multiply(const ProductSize& size, const StridedMatrix<const A>& a, const Panels<B>& b,
              const StridedMatrix<C>& c, bool add) {
  constexpr int64_t kWidth = kPanelVectors * kLanes<A>;
  if (size.n < kWidth) return MultiplyNarrow(size, a, b, c, add);
  const int64_t panels = size.n / kWidth;
  Broadcasting<A, B, C, kPanelVectors, false>{a, b, c, size.k, 0, add}.Sweep(0, size.m, panels);
  if (size.n % kWidth == 0) return;
  Multiply<A, B>({size.m, size.n % kWidth, size.k}, a,
                 {b.data + panels * b.panel_stride, b.row_stride, 0}, c.From(0, panels * kWidth),
                 add);
}

template <typename T, typename A = Lane<T>>
HWY_FLATTEN void MultiplyTiny(const ProductSize& size, int64_t count, const MatrixRun<const T>& a,
                              const MatrixRun<const T>& b, const StridedMatrix<A>& c) {
  const auto [m, n, k] = size;
  HWY_ALIGN A panel[kTinySide * kLanes<T>];
  const Broadcasting<T, A, A, 1, true> loop{a.first, {panel, kLanes<T>, 0}, c, k, n, false};
  StridedMatrix<const T> right = b.first;
  for (int64_t entry = 0; entry < count; ++entry, right.data += b.step) {
    Pack(panel, kLanes<T>, right, k, std::min(n, kLanes<T>));
    const auto multiply = [&]<int kRows>(int64_t row) HWY_ATTR {
      loop.template Block<kRows>(loop.a.At(row, 0) + entry * a.step, panel,
                                 loop.c.At(entry * m + row, 0));
    };
    int64_t row = 0;
    for (; row + 8 <= m; row += 8) multiply.template operator()<8>(row);
    for (; row + 4 <= m; row += 4) multiply.template operator()<4>(row);
    for (; row < m; ++row) multiply.template operator()<1>(row);
  }
}

// The dot products of kRows rows with kColumns columns.
template <typename Packed, typename T, int kRows, int kColumns>
struct Dots {
  static constexpr int kCount = kRows * kColumns;
  static constexpr int64_t kStep = kPerLane<Packed, T> * kLanes<T>;

  template <bool kPartial>
  HWY_INLINE void Step(int64_t k, int64_t count) {
    Vector<T> columns[kColumns];
    LODEN_UNROLL for (int j = 0; j < kColumns; ++j) {
      columns[j] = LoadAs<Packed, kPartial>(b.data + j * b.column_stride + k, count);
    }
    LODEN_UNROLL for (int i = 0; i < kRows; ++i) {
      const Vector<T> row = LoadAs<Packed, kPartial>(a.data + i * a.row_stride + k, count);
      LODEN_UNROLL for (int j = 0; j < kColumns; ++j) {
        totals[i * kColumns + j] = MultiplyAdd<Packed>(row, columns[j], totals[i * kColumns + j]);
      }
    }
  }

  // Adds neighbouring lanes, and packs two vectors into one, until each total has one lane.
  template <int kVectors = kCount, int64_t kLanesEach = kLanes<T>>
  HWY_INLINE void Fold(Lane<T>* sums) {
    const Tag<T> tag;
    LODEN_UNROLL for (int i = 0; i < kVectors; ++i) {
      if constexpr (kLanesEach == 1) {
        hn::StoreU(totals[i], tag, sums + i * kLanes<T>);
      } else if (i % 2 == 0) {
        const Vector<T> next = totals[kVectors == 1 ? 0 : i | 1];
        totals[i / 2] =
            hn::Add(hn::ConcatEven(tag, next, totals[i]), hn::ConcatOdd(tag, next, totals[i]));
      }
    }
    if constexpr (kLanesEach > 1) Fold<(kVectors + 1) / 2, kLanesEach / 2>(sums);
  }

  HWY_INLINE void Write(int64_t depth, const StridedMatrix<Lane<T>>& c) {
    constexpr int64_t kBlock = 256 * kStep;  // Longer running totals would lose digits.
    for (int64_t first = 0; first < depth; first += kBlock) {
      LODEN_UNROLL for (int i = 0; i < kCount; ++i) totals[i] = hn::Zero(Tag<T>());
      const int64_t last = std::min(first + kBlock, depth);
      int64_t k = first;
      for (; k + kStep <= last; k += kStep) Step<false>(k, 0);
      if (k < last) Step<true>(k, last - k);
      HWY_ALIGN Lane<T> sums[std::max<int64_t>(kCount, kLanes<T>)];
      Fold(sums);
      LODEN_UNROLL for (int i = 0; i < kCount; ++i) {
        Lane<T>& out = *c.At(i / kColumns, i % kColumns);
        out = first == 0 ? sums[i] : out + sums[i];
      }
    }
  }

  StridedMatrix<const T> a;
  StridedMatrix<const T> b;
  Vector<T> totals[kCount] = {};
};

template <typename Packed, typename T, int kRows = 4>
void Dot(const ProductSize& size, const StridedMatrix<const T>& a, const StridedMatrix<const T>& b,
         const StridedMatrix<Lane<T>>& c) {
  int64_t i = 0;
  for (; kRows > 1 && size.n == 1 && i + 8 <= size.m; i += 8)
    Dots<Packed, T, 8, 1>{a.From(i, 0), b}.Write(size.k, c.From(i, 0));
  for (; i + kRows <= size.m; i += kRows) {
    int64_t j = 0;
    for (; j + kPanelVectors <= size.n; j += kPanelVectors)
      Dots<Packed, T, kRows, kPanelVectors>{a.From(i, 0), b.From(0, j)}.Write(size.k, c.From(i, j));
    for (; j < size.n; ++j)
      Dots<Packed, T, kRows, 1>{a.From(i, 0), b.From(0, j)}.Write(size.k, c.From(i, j));
  }
  if constexpr (kRows > 1) {
    if (i < size.m) Dot<Packed, T, 1>({size.m - i, size.n, size.k}, a.From(i, 0), b, c.From(i, 0));
  }
}

template <typename T, typename A = Lane<T>>
constexpr ProductLoops<T> kLoops{kLanes<T>,         kPanelVectors* kLanes<T>, Pack<A, T>,
                                 Multiply<A, T, A>, Multiply<A, A, A>,        Dot<A, T>,
                                 MultiplyTiny<T>};

#if HWY_TARGET == HWY_AVX3
void Narrow(BFloat16* to, const float* from, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes<float> <= count; i += kLanes<float>)
    StoreAs<false>(LoadAs<float, false>(from + i, 0), to + i, 0);
  if (i < count) StoreAs<true>(LoadAs<float, true>(from + i, count - i), to + i, count - i);
}

constexpr PairLoops kPairLoops{Pack, Multiply, Multiply, Dot<BFloat16Pair, BFloat16>, Narrow};
#endif

}  // namespace
}  // namespace loden::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loden::internal {

template <typename T>
const ProductLoops<T>& ProductLoops<T>::Best() {
#if HWY_TARGETS & HWY_AVX3
  if (ActiveIsa() == Isa::kAvx512) return N_AVX3::kLoops<T>;
#endif
#if HWY_TARGETS & HWY_AVX2
  if (ActiveIsa() == Isa::kAvx2) return N_AVX2::kLoops<T>;
#endif
  return HWY_NAMESPACE::kLoops<T>;
}

const PairLoops* PairLoops::Best() {
#if HWY_TARGETS & HWY_AVX3
  if (ActiveIsa() == Isa::kAvx512 && __builtin_cpu_supports("avx512bf16"))
    return &N_AVX3::kPairLoops;
#endif
  return nullptr;
}

template struct ProductLoops<Float16>;
template struct ProductLoops<BFloat16>;
template struct ProductLoops<float>;
template struct ProductLoops<double>;

}  // namespace loden::internal
#endif

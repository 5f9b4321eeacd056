#pragma once

// The innermost loops of matrix products on the CPU. They keep blocks in registers, and leave the
// caches to their callers. No extent is zero.

#include <cstdint>

#include "loden/core/data_type.h"
#include "loden/kernels/dense/strided_matrix.h"

namespace loden::internal {

// A matrix whose columns come in panels of `panel_width`, each with contiguous rows.
template <typename T>
struct Panels {
  const T* data;
  int64_t row_stride;
  int64_t panel_stride;  // For a plain row-major matrix, the panel's width.
};

// Copies `from`, which has a stride of 1 either way, to rows that have room for whole vectors.
template <typename To, typename From>
using PackLoop = void (*)(To* to, int64_t pitch, const StridedMatrix<const From>& from,
                          int64_t rows, int64_t columns);

// Sets or adds to `c`, whose rows are contiguous. Each element is one running total.
template <typename A, typename B, typename C>
using MultiplyLoop = void (*)(const ProductSize& size, const StridedMatrix<const A>& a,
                              const Panels<B>& b, const StridedMatrix<C>& c, bool add);

// Sets `c`, given contiguous rows of `a` and contiguous columns of `b`. It suits a large `a` and
// few columns.
template <typename T, typename C>
using DotLoop = void (*)(const ProductSize& size, const StridedMatrix<const T>& a,
                         const StridedMatrix<const T>& b, const StridedMatrix<C>& c);

// Matrices that are `step` elements apart.
template <typename T>
struct MatrixRun {
  StridedMatrix<T> first;
  int64_t step;
};

// For products of at most kTinySide a side, and of one vector's width, whose calls would cost more
// than their arithmetic. It sets `count` matrices of `c`, end to end.
inline constexpr int64_t kTinySide = 16;
template <typename T, typename C>
using TinyLoop = void (*)(const ProductSize& size, int64_t count, const MatrixRun<const T>& a,
                          const MatrixRun<const T>& b, const StridedMatrix<C>& c);

// For each of FloatTypes.
template <typename T>
struct ProductLoops {
  using A = ComputeType<T>;

  // For ActiveIsa().
  static const ProductLoops& Best();

  int64_t lanes;
  int64_t panel_width;
  PackLoop<A, T> pack;
  MultiplyLoop<A, T, A> multiply;
  MultiplyLoop<A, A, A> multiply_packed;
  DotLoop<T, A> dot;
  TinyLoop<T, A> multiply_tiny;
};

// Two neighbours along a product's depth.
struct [[gnu::may_alias]] BFloat16Pair {
  BFloat16 first;
  BFloat16 second;
};

// A matrix whose rows were paired up, transposed to serve as `a` below.
inline StridedMatrix<const BFloat16> PairedColumns(const BFloat16Pair* pairs, int64_t pitch) {
  return {&pairs->first, 2, pitch};
}

// Some processors multiply pairs of bfloat16 as fast as single floats, taking subnormal numbers for
// zero. Vectors and panels are as wide as float's.
struct PairLoops {
  // Null unless the processor is one of those, and ActiveIsa() allows it.
  static const PairLoops* Best();

  PackLoop<BFloat16Pair, BFloat16> pack;  // Pairs up rows, and pads an odd one with zeros.
  // These two expect each odd column of `a` right after the even one, whatever the strides say.
  MultiplyLoop<BFloat16, BFloat16Pair, float> multiply;
  MultiplyLoop<BFloat16, BFloat16Pair, BFloat16> multiply_and_narrow;
  DotLoop<BFloat16, float> dot;
  void (*narrow)(BFloat16* to, const float* from, int64_t count);
};

}  // namespace loden::internal

#pragma once

// A batch of matrix products, as both formulations see it once the shapes are checked.

#include <cstdint>
#include <functional>
#include <numeric>

#include "loden/core/macros.h"
#include "loden/core/shape.h"
#include "loden/kernels/dense/activations.h"
#include "loden/kernels/dense/matmul.h"
#include "loden/kernels/dense/strided_matrix.h"

namespace loden::internal {

// Where each matrix of one operand lies, counted in elements.
struct OperandLayout {
  template <typename T>
  LODEN_HOST_DEVICE StridedMatrix<T> At(T* data) const {
    return {data, row_stride, column_stride};
  }

  int64_t row_stride = 1;  // Along an extent of one, a stride is 1.
  int64_t column_stride = 1;
  Dims batch_strides;
};

struct ProductLayout {
  struct Offsets {
    int64_t a = 0;
    int64_t b = 0;
  };

  // Of the matrices that make one entry of the batch.
  LODEN_HOST_DEVICE Offsets OffsetsOf(int64_t entry) const {
    Offsets offsets;
    for (int axis = batch.size() - 1; axis >= 0; --axis) {
      const int64_t index = axis == 0 ? entry : entry % batch[axis];
      offsets.a += index * a.batch_strides[axis];
      offsets.b += index * b.batch_strides[axis];
      if (axis > 0) entry /= batch[axis];
    }
    return offsets;
  }

  int64_t CountEntries() const {
    return std::accumulate(batch.begin(), batch.end(), int64_t{1}, std::multiplies());
  }

  ProductSize size;
  Dims batch;
  OperandLayout a;
  OperandLayout b;
};

// Each output is activation(a b + bias). They lie end to end, row-major.
template <typename T>
struct Products {
  ProductLayout layout;
  const T* a;
  const T* b;
  const T* bias;  // May be null.
  Activation activation;
  T* out;
};

// Calls `visit(the activation's functor)`.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <typename Visit>
LODEN_HOST_DEVICE void VisitActivation(Activation activation, const Visit& visit) {
  if (activation == Activation::kNone) visit(std::identity());
  if (activation == Activation::kRelu) visit(ReluOf());
  if (activation == Activation::kGelu) visit(GeluOf());
  if (activation == Activation::kSilu) visit(SiluOf());
  if (activation == Activation::kSigmoid) visit(SigmoidOf());
  if (activation == Activation::kTanh) visit(TanhOf());
}

}  // namespace loden::internal

#pragma once

// Between tensors and Eigen's Tensor module, with no copy. Include this before Eigen's own header,
// since it turns on the devices that evaluate.h needs.

#ifndef EIGEN_USE_THREADS
#define EIGEN_USE_THREADS
#endif
#if defined(__CUDACC__) && !defined(EIGEN_USE_GPU)
#define EIGEN_USE_GPU
#endif

#include <unsupported/Eigen/CXX11/Tensor>

#include "loden/framework/eigen/matrix.h"

namespace loden {

template <typename T, int kRank>
using EigenTensorMap = Eigen::TensorMap<internal::ConstLike<
    T, Eigen::Tensor<std::remove_const_t<internal::EigenScalar<T>>, kRank, Eigen::RowMajor>>>;

// A TensorMap has no strides, so the elements must be contiguous.
template <typename T, int kRank>
EigenTensorMap<T, kRank> AsEigenTensor(const Accessor<T, kRank>& elements) {
  Eigen::DSizes<Eigen::Index, kRank> extents;
  int64_t count = 1;
  bool row_major = true;
  for (int axis = kRank - 1; axis >= 0; --axis) {
    row_major &= elements.stride(axis) == count || elements.extent(axis) == 1;
    count *= extents[axis] = elements.extent(axis);
  }
  if (row_major || count == 0) return {internal::EigenData(elements), extents};
  Dims shape;
  Dims strides;
  for (int axis = 0; axis != kRank; ++axis) {
    shape.push_back(elements.extent(axis));
    strides.push_back(elements.stride(axis));
  }
  Throw(ErrorCode::kInvalidArgument, "an Eigen TensorMap needs a contiguous tensor, not shape ",
        shape, " with strides ", strides, ": copy it with Contiguous()");
}

// As FromEigen for a matrix, but for a Tensor, TensorFixedSize or TensorMap of either layout.
template <typename Tensor>
  requires requires(Tensor tensor) { tensor.dimensions(), tensor.data(); }
DenseTensor FromEigen(Tensor&& tensor, WrapOptions options = {}) {
  using Plain = std::remove_cvref_t<Tensor>;
  if constexpr (!std::is_reference_v<Tensor> && !requires { typename Plain::StoragePointerType; }) {
    Plain& kept = internal::KeepAlive(std::forward<Tensor>(tensor), options);
    return FromEigen(kept, std::move(options));
  } else {
    const auto rank = static_cast<int>(tensor.rank());
    Dims extents;
    for (int axis = 0; axis < rank; ++axis) extents.push_back(tensor.dimension(axis));
    const Shape shape = extents;
    Dims strides;
    for (int axis = 0; axis < rank; ++axis) {
      strides.push_back(static_cast<int>(Plain::Layout) == Eigen::RowMajor
                            ? shape.Product(axis + 1, rank)
                            : shape.Product(0, axis));
    }
    return internal::WrapScalars(tensor.data(), shape, strides, std::move(options));
  }
}

}  // namespace loden

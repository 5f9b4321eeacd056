#pragma once

// Between tensors and Eigen's matrices and vectors, with no copy.
//
//   auto a = AsEigenMatrix(ReadAccessor<float, 2>(tensor));
//   AsEigenVector(WriteAccessor<float, 1>(result)) = a.rowwise().norm();
//   DenseTensor view = FromEigen(matrix.topRows(2));
//
// A map is ordered when its Accessor is taken, and owns nothing. Loden's half types are Eigen::half
// and Eigen::bfloat16 there.

#include <Eigen/Core>
#include <memory>
#include <type_traits>
#include <utility>

#include "loden/framework/accessor.h"
#include "loden/framework/wrap.h"

namespace loden {
namespace internal {

// T, or B if it is A. It keeps a const.
template <typename T, typename A, typename B>
using Replaced = std::conditional_t<std::is_same_v<std::remove_const_t<T>, A>,
                                    std::conditional_t<std::is_const_v<T>, const B, B>, T>;

template <typename T>
using EigenScalar = Replaced<Replaced<T, Float16, Eigen::half>, BFloat16, Eigen::bfloat16>;
template <typename T>
using LodenScalar = Replaced<Replaced<T, Eigen::half, Float16>, Eigen::bfloat16, BFloat16>;

template <typename T, typename Plain>
using ConstLike = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;

template <typename T>
using EigenMatrix = ConstLike<T, Eigen::Matrix<std::remove_const_t<EigenScalar<T>>, Eigen::Dynamic,
                                               Eigen::Dynamic, Eigen::RowMajor>>;
template <typename T>
using EigenVector = ConstLike<T, Eigen::VectorX<std::remove_const_t<EigenScalar<T>>>>;

template <typename T, int kRank>
EigenScalar<T>* EigenData(const Accessor<T, kRank>& elements) {
  return reinterpret_cast<EigenScalar<T>*>(elements.data());
}

template <typename T, int kRank>
void RequireContiguousRows(const Accessor<T, kRank>& elements, const char* other_way) {
  LODEN_REQUIRE(elements.extent(kRank - 1) <= 1 || elements.stride(kRank - 1) == 1,
                kInvalidArgument, "this Eigen map needs a last stride of 1, not ",
                elements.stride(kRank - 1), ": use ", other_way, ", or copy with Contiguous()");
}

template <typename Scalar>
DenseTensor WrapScalars(Scalar* data, const Shape& shape, const Dims& strides,
                        WrapOptions options) {
  options.strides = strides;
  return Wrap(reinterpret_cast<LodenScalar<Scalar>*>(data), shape, std::move(options));
}

// Moves `owner` to the heap, where it stays until the deleter that this puts in `options` has run.
template <typename Owner>
Owner& KeepAlive(Owner owner, WrapOptions& options) {
  LODEN_REQUIRE(!options.deleter, kInvalidArgument, "a temporary Eigen object takes no deleter");
  const auto kept = std::make_shared<Owner>(std::move(owner));
  options.deleter = [kept] {};
  return *kept;
}

}  // namespace internal

// These need the last axis to be contiguous, which lets Eigen vectorise. Rows may lie apart.
template <typename T>
auto AsEigenMatrix(const Accessor<T, 2>& elements) {
  internal::RequireContiguousRows(elements, "AsStridedEigenMatrix");
  return Eigen::Map<internal::EigenMatrix<T>, Eigen::Unaligned, Eigen::OuterStride<>>(
      internal::EigenData(elements), elements.extent(0), elements.extent(1), elements.stride(0));
}
template <typename T>
auto AsEigenVector(const Accessor<T, 1>& elements) {
  internal::RequireContiguousRows(elements, "AsStridedEigenVector");
  return Eigen::Map<internal::EigenVector<T>>(internal::EigenData(elements), elements.extent(0));
}

// These take any strides.
template <typename T>
auto AsStridedEigenMatrix(const Accessor<T, 2>& elements) {
  using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  return Eigen::Map<internal::EigenMatrix<T>, Eigen::Unaligned, Strides>(
      internal::EigenData(elements), elements.extent(0), elements.extent(1),
      Strides(elements.stride(0), elements.stride(1)));
}
template <typename T>
auto AsStridedEigenVector(const Accessor<T, 1>& elements) {
  return Eigen::Map<internal::EigenVector<T>, Eigen::Unaligned, Eigen::InnerStride<>>(
      internal::EigenData(elements), elements.extent(0), Eigen::InnerStride<>(elements.stride(0)));
}

// A view of a matrix, array, map or block, read-only if that is const; a vector has one axis. The
// options are Wrap's, less the strides. A matrix that is a temporary is moved into the tensor, and
// takes no deleter.
template <typename Matrix>
  requires requires(Matrix matrix) { matrix.rowStride(); }
DenseTensor FromEigen(Matrix&& matrix, WrapOptions options = {}) {
  using Plain = typename std::remove_cvref_t<Matrix>::PlainObject;
  if constexpr (std::is_same_v<std::remove_const_t<Matrix>, Plain>) {
    Plain& kept = internal::KeepAlive(std::forward<Matrix>(matrix), options);
    return FromEigen(kept, std::move(options));
  } else if constexpr (Plain::IsVectorAtCompileTime) {
    return internal::WrapScalars(matrix.data(), {matrix.size()}, {matrix.innerStride()},
                                 std::move(options));
  } else {
    return internal::WrapScalars(matrix.data(), {matrix.rows(), matrix.cols()},
                                 {matrix.rowStride(), matrix.colStride()}, std::move(options));
  }
}

}  // namespace loden

#pragma once

// Matrix products on a GPU. Sums are kept in float32 or float64, and never in TF32.

#include <cstdint>
#include <optional>

#include "loden/core/cuda/backend_guard.h"
#include "loden/core/cuda/cublas_check.h"
#include "loden/core/handle_pool.h"
#include "loden/framework/patterns/cuda/launch.h"
#include "loden/kernels/dense/product.h"

namespace loden::internal {

// A matrix as cuBLAS reads its transpose: that library is column-major.
struct BlasOperand {
  // Nothing if cuBLAS cannot read that layout.
  static std::optional<BlasOperand> Of(int64_t rows, int64_t columns, int64_t row_stride,
                                       int64_t column_stride) {
    if (column_stride == 1 && (rows == 1 || row_stride >= columns))
      return BlasOperand{CUBLAS_OP_N, rows == 1 ? columns : row_stride};
    if (row_stride == 1 && (columns == 1 || column_stride >= rows))
      return BlasOperand{CUBLAS_OP_T, columns == 1 ? rows : column_stride};
    return std::nullopt;
  }

  cublasOperation_t operation;
  int64_t leading;
};

// Borrows a handle for the Launch's stream, with a workspace from its Context's allocator.
class BlasHandle {
 public:
  BlasHandle(Launch& launch, int64_t workspace_bytes)
      : scope_(launch), place_(launch.context().place()) {
    void* workspace = launch.Scratch<uint8_t>({workspace_bytes + 256});
    handle_ = HandlePool<cublasHandle_t>::Take(place_).value_or(nullptr);
    if (handle_ == nullptr) {
      const cuda::OutsideCapture allocating(place_.device());
      LODEN_CUDA_CHECK(cublasCreate(&handle_));
      LODEN_CUDA_CHECK(
          cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    }
    LODEN_CUDA_CHECK(cublasSetStream(handle_, scope_.stream()));
    LODEN_CUDA_CHECK(cublasSetWorkspace(handle_, AlignUp(workspace, 256), workspace_bytes));
  }
  ~BlasHandle() { HandlePool<cublasHandle_t>::Put(place_, handle_); }

  cublasHandle_t get() const { return handle_; }

 private:
  cuda::LaunchScope scope_;
  Place place_;
  cublasHandle_t handle_;
};

template <typename T>
inline constexpr cudaDataType kCudaType = std::is_same_v<T, double>    ? CUDA_R_64F
                                          : std::is_same_v<T, float>   ? CUDA_R_32F
                                          : std::is_same_v<T, Float16> ? CUDA_R_16F
                                                                       : CUDA_R_16BF;

// Into `out`, without the bias and the activation. Both operands have a BlasOperand, and no extent
// is zero.
template <typename T, typename Out>
void MultiplyWithCublas(Launch& launch, const Products<T>& products, Out* out) {
  constexpr cudaDataType kType = kCudaType<T>;
  constexpr auto kCompute = std::is_same_v<T, double> ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  const ProductLayout& layout = products.layout;
  const auto [m, n, k] = layout.size;
  const BlasOperand a = *BlasOperand::Of(m, k, layout.a.row_stride, layout.a.column_stride);
  const BlasOperand b = *BlasOperand::Of(k, n, layout.b.row_stride, layout.b.column_stride);
  const ComputeType<T> one = 1;
  const ComputeType<T> zero = 0;
  const int64_t entries = layout.CountEntries();
  const BlasHandle handle(launch, entries * m * n < (1 << 28) / k ? 1 << 20 : 32 << 20);
  if (layout.batch.empty()) {
    return LODEN_CUDA_CHECK(cublasGemmEx_64(handle.get(), b.operation, a.operation, n, m, k, &one,
                                            products.b, kType, b.leading, products.a, kType,
                                            a.leading, &zero, out, kCudaType<Out>, n, kCompute,
                                            CUBLAS_GEMM_DEFAULT));
  }
  // One call takes the batch's last axis.
  for (int64_t entry = 0; entry < entries; entry += layout.batch.back()) {
    const ProductLayout::Offsets offsets = layout.OffsetsOf(entry);
    LODEN_CUDA_CHECK(cublasGemmStridedBatchedEx_64(
        handle.get(), b.operation, a.operation, n, m, k, &one, products.b + offsets.b, kType,
        b.leading, layout.b.batch_strides.back(), products.a + offsets.a, kType, a.leading,
        layout.a.batch_strides.back(), &zero, out + entry * m * n, kCudaType<Out>, n, m * n,
        layout.batch.back(), kCompute, CUBLAS_GEMM_DEFAULT));
  }
}

}  // namespace loden::internal

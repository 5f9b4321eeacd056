#include "loden/framework/kernel.h"
#include "loden/kernels/dense/cpu_matmul.h"

namespace loden {
namespace {

template <typename T>
struct Matrix {
  LODEN_HOST_DEVICE ComputeType<T> operator()(int64_t row, int64_t column) const {
    return Load<ComputeType<T>>(data, row * row_stride + column * column_stride);
  }

  const T* data;
  int64_t row_stride;
  int64_t column_stride;
};

template <typename T>
Matrix<T> ReadMatrix(Launch& launch, const DenseTensor& tensor) {
  return {launch.Read<T>(tensor), tensor.strides()[0], tensor.strides()[1]};
}

// A thread an element. Summing in blocks keeps a long product accurate.
template <typename T>
struct DotThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    constexpr int64_t kBlock = 64;
    double total = 0;
    for (int64_t first = 0; first < depth; first += kBlock) {
      ComputeType<T> block = 0;
      for (int64_t k = first; k < Min(first + kBlock, depth); ++k)
        block += a(i / columns, k) * b(k, i % columns);
      total += block;
    }
    Store(product, i, total);
  }

  Matrix<T> a;
  Matrix<T> b;
  T* product;
  int64_t columns;
  int64_t depth;
};

template <typename T>
DenseTensor Multiply(const Context& ctx, const DenseTensor& a, const DenseTensor& b) {
  LODEN_REQUIRE(a.rank() == 2 && b.rank() == 2 && a.extent(1) == b.extent(0), kInvalidArgument,
                "cannot multiply shapes ", a.shape(), " and ", b.shape(),
                ": they must be [m, k] and [k, n]");
  b.RequireDataType(a.dtype());
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) {
    constexpr DataType kWide = kDataTypeOf<ComputeType<T>>;
    return Cast(ctx, internal::MatMulOnCpu(ctx, Cast(ctx, a, kWide), Cast(ctx, b, kWide)),
                a.dtype());
  }
#endif
  DenseTensor product = Empty(ctx, {a.extent(0), b.extent(1)}, a.dtype());
  Launch launch(ctx);
  device::RunThreads(launch, product.numel(),
                     DotThread<T>{ReadMatrix<T>(launch, a), ReadMatrix<T>(launch, b),
                                  launch.Write<T>(product), b.extent(1), a.extent(1)});
  return product;
}

template <typename T>
DenseTensor MatMulKernel(const Context& ctx, const DenseTensor& a, const DenseTensor& b,
                         bool transpose_a, bool transpose_b, Out out) {
  return out.Deliver(
      ctx, Multiply<T>(ctx, transpose_a ? a.Transpose() : a, transpose_b ? b.Transpose() : b));
}

LODEN_REGISTER_KERNEL("matmul", MatMulKernel, FloatTypes, "a", "b", Parameter("transpose_a", false),
                      Parameter("transpose_b", false), "out");

}  // namespace
}  // namespace loden

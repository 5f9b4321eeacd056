#include "loden/kernels/dense/dense.h"

#include "loden/framework/operators/typed_operator.h"

namespace loden {

using Tensor = const DenseTensor&;

DenseTensor Add(const Context& ctx, Tensor a, Tensor b) {
  static constinit TypedOperator<DenseTensor(Tensor, Tensor)> op("add");
  return op(ctx, a, b);
}

DenseTensor Gelu(const Context& ctx, Tensor x) {
  static constinit TypedOperator<DenseTensor(Tensor)> op("gelu");
  return op(ctx, x);
}

DenseTensor Sum(const Context& ctx, Tensor x, const std::optional<Dims>& axes, bool keep_dims) {
  static constinit TypedOperator<DenseTensor(Tensor, const std::optional<Dims>&, bool)> op("sum");
  return op(ctx, x, axes, keep_dims);
}

DenseTensor L2Normalize(const Context& ctx, Tensor x, double epsilon) {
  static constinit TypedOperator<DenseTensor(Tensor, double)> op("l2_normalize");
  return op(ctx, x, epsilon);
}

DenseTensor MatMul(const Context& ctx, Tensor a, Tensor b) {
  static constinit TypedOperator<DenseTensor(Tensor, Tensor)> op("matmul");
  return op(ctx, a, b);
}

}  // namespace loden

#include "loden/kernels/sparse/sparse.h"

namespace loden {

using Sparse = const SelectedRows&;

void AddToDense(const Context& ctx, DenseTensor dense, Sparse x) {
  static constinit TypedOperator<void(DenseTensor&, Sparse)> op("add_to_dense");
  op(ctx, dense, x);
}

void SparseSgd(const Context& ctx, DenseTensor weights, Sparse gradient, double learning_rate) {
  static constinit TypedOperator<void(DenseTensor&, Sparse, double)> op("sparse_sgd");
  op(ctx, weights, gradient, learning_rate);
}

void SparseAdagrad(const Context& ctx, DenseTensor weights, DenseTensor moments, Sparse gradient,
                   double learning_rate, double epsilon) {
  static constinit TypedOperator<void(DenseTensor&, DenseTensor&, Sparse, double, double)> op(
      "sparse_adagrad");
  op(ctx, weights, moments, gradient, learning_rate, epsilon);
}

}  // namespace loden

#include <tuple>

#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/mixed.h"
#include "loden/framework/patterns/scatter.h"
#include "loden/kernels/dense/elementwise.h"
#include "loden/kernels/sparse/sparse.h"

namespace loden {
namespace {

using Sparse = const SelectedRows&;

template <typename T>
void AddRows(const Context& ctx, const DenseTensor& dense, Sparse x, double scale) {
  const DenseTensor rows = FromMixedVector(ctx, x.rows());
  ScatterAddRows<T>(ctx, Indices(ctx, rows, x.height()), x.values(), dense,
                    static_cast<ComputeType<T>>(scale));
}

template <typename T>
void AddToDenseKernel(const Context& ctx, DenseTensor& dense, Sparse x) {
  AddRows<T>(ctx, dense, x, 1);
}

template <typename T>
DenseTensor ToDenseKernel(const Context& ctx, Sparse x) {
  DenseTensor dense = Zeros(ctx, x.shape(), x.dtype());
  AddRows<T>(ctx, dense, x, 1);
  return dense;
}

template <typename T>
SelectedRows ScaleKernel(const Context& ctx, Sparse x, double scale) {
  return {x.rows(), Scale(ctx, x.values(), scale), x.height()};
}

template <typename T>
void SgdKernel(const Context& ctx, DenseTensor& weights, Sparse gradient, double learning_rate) {
  AddRows<T>(ctx, weights, gradient, -learning_rate);
}

template <typename A>
struct AdagradStep {
  LODEN_HOST_DEVICE std::tuple<A, A> operator()(A slope, A weight, A moment) const {
    moment += slope * slope;
    return {weight - learning_rate * slope / (Sqrt(moment) + epsilon), moment};
  }

  A learning_rate;
  A epsilon;
};

template <typename T, typename A = ComputeType<T>>
void AdagradKernel(const Context& ctx, DenseTensor& weights, DenseTensor& moments, Sparse gradient,
                   double learning_rate, double epsilon) {
  LODEN_REQUIRE(static_cast<A>(epsilon) > 0, kInvalidArgument, "epsilon must be positive, but is ",
                epsilon);
  const DenseTensor rows = FromMixedVector(ctx, gradient.rows());
  UpdateRows<T>(ctx, AdagradStep<A>{static_cast<A>(learning_rate), static_cast<A>(epsilon)},
                Indices(ctx, rows, gradient.height()), gradient.values(), weights, As<A>{moments});
}

LODEN_REGISTER_KERNEL("add_to_dense", AddToDenseKernel, FloatTypes, "dense", "x");
LODEN_REGISTER_KERNEL("to_dense", ToDenseKernel, FloatTypes, "x");
LODEN_REGISTER_KERNEL("scale_rows", ScaleKernel, FloatTypes, "x", "scale");
LODEN_REGISTER_KERNEL("sparse_sgd", SgdKernel, FloatTypes, "weights", "gradient", "learning_rate");
LODEN_REGISTER_KERNEL("sparse_adagrad", AdagradKernel, FloatTypes, "weights", "moments", "gradient",
                      "learning_rate", Parameter("epsilon", kDefaultAdagradEpsilon));

}  // namespace
}  // namespace loden

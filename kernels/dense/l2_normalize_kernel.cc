#include "loden/framework/kernel.h"
#include "loden/kernels/dense/row_wise.h"

namespace loden {
namespace {

struct InverseNorm : SumOf<double> {
  LODEN_HOST_DEVICE double Lift(double x) const { return x * x; }
  LODEN_HOST_DEVICE double Finish(double squares, int64_t /*count*/) const {
    return 1 / Max(Sqrt(squares), epsilon);
  }

  double epsilon;
};

struct Times {
  LODEN_HOST_DEVICE double operator()(double x, double scale) const { return x * scale; }
};

template <typename T>
DenseTensor L2NormalizeKernel(const Context& ctx, const DenseTensor& x, double epsilon, Out out) {
  LODEN_REQUIRE(epsilon >= 0, kInvalidArgument, "epsilon must not be negative, but is ", epsilon);
  return out.Deliver(ctx, MapRows<T>(ctx, InverseNorm{{}, epsilon}, Times(), x));
}

LODEN_REGISTER_KERNEL("l2_normalize", L2NormalizeKernel, FloatTypes, RowWise("x"),
                      Parameter("epsilon", kDefaultNormEpsilon), "out");

}  // namespace
}  // namespace loden

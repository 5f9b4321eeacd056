#include "loden/framework/kernel.h"

namespace acme {

using loden::Context, loden::DenseTensor, loden::Out;

template <typename A>
struct Swish {
  LODEN_HOST_DEVICE A operator()(A x) const { return x * loden::Sigmoid(beta * x); }

  A beta;
};

template <typename T, typename A = loden::ComputeType<T>>
DenseTensor SwishKernel(const Context& ctx, const DenseTensor& x, double beta, Out out) {
  return loden::MapInto<T>(ctx, Swish<A>{static_cast<A>(beta)}, {out}, x);
}

LODEN_REGISTER_KERNEL("acme::swish", SwishKernel, loden::FloatTypes, loden::ElementWise("x"),
                      loden::Parameter("beta", 1.0), "out");

}  // namespace acme

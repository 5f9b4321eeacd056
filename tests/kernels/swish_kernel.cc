// An operator as an outside author would write it.

#include "loden/framework/kernel.h"

namespace acme {
namespace {

using loden::Context;
using loden::DenseTensor;

struct SwishFunctor {
  template <typename T>
  LODEN_HOST_DEVICE T operator()(T x) const {
    return x / (1 + loden::Exp(-static_cast<T>(beta) * x));
  }

  double beta;
};

template <typename T>
DenseTensor Swish(const Context& ctx, const DenseTensor& x, double beta) {
  return loden::Map<T>(ctx, SwishFunctor{beta}, x);
}

LODEN_REGISTER_KERNEL("acme::swish", Swish, loden::FloatTypes, "x", loden::Parameter("beta", 1.0));

}  // namespace
}  // namespace acme

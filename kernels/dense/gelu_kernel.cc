#include "loden/framework/kernel.h"

namespace loden {
namespace {

struct GeluFunctor {
  template <typename T>
  LODEN_HOST_DEVICE T operator()(T x) const {
    // The bound changes no finite result, and keeps minus infinity from giving NaN.
    return (x < -40 ? T{-40} : x) * NormalCdf(x);
  }
};

template <typename T>
DenseTensor GeluKernel(const Context& ctx, const DenseTensor& x, Out out) {
  return out.Deliver(ctx, Map<T>(ctx, GeluFunctor(), x));
}

LODEN_REGISTER_KERNEL("gelu", GeluKernel, FloatTypes, ElementWise("x"), "out");

}  // namespace
}  // namespace loden

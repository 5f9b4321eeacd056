#include "loden/kernels/dense/activations.h"
#include "loden/kernels/dense/elementwise.h"
#include "loden/kernels/dense/map_kernels.h"

namespace loden {
namespace {

struct SoftplusOf {
  template <typename A>
  LODEN_HOST_DEVICE A operator()(A x) const {
    return ReluOf()(x) + Log1p(Exp(-Abs(x)));
  }
};

LODEN_REGISTER_UNARY("relu", ReluOf, FloatTypes);
LODEN_REGISTER_UNARY("sigmoid", SigmoidOf, FloatTypes);
LODEN_REGISTER_UNARY("tanh", TanhOf, FloatTypes);
LODEN_REGISTER_UNARY("gelu", GeluOf, FloatTypes);
LODEN_REGISTER_UNARY("silu", SiluOf, FloatTypes);
LODEN_REGISTER_UNARY("softplus", SoftplusOf, FloatTypes);

struct ReluSlope {
  template <typename A>
  LODEN_HOST_DEVICE A operator()(A dy, A x) const {
    return x <= 0 ? 0 : dy;
  }
};

struct SigmoidSlope {
  LODEN_HOST_DEVICE auto operator()(auto dy, auto y) const { return dy * y * (1 - y); }
};

struct TanhSlope {
  LODEN_HOST_DEVICE auto operator()(auto dy, auto y) const { return dy * (1 - y * y); }
};

struct GeluSlope {
  template <typename A>
  LODEN_HOST_DEVICE A operator()(A dy, A x) const {
    constexpr A kPeak = std::numbers::inv_sqrtpi_v<A> / std::numbers::sqrt2_v<A>;
    return dy * (NormalCdf(x) + Bounded(-Bounded(-x)) * kPeak * Exp(x * x * A{-0.5}));
  }
};

struct SiluSlope {
  template <typename A>
  LODEN_HOST_DEVICE A operator()(A dy, A x) const {
    const A gate = Sigmoid(x);
    return dy * gate * (1 + Bounded(-Bounded(-x)) * (1 - gate));
  }
};

struct SoftplusSlope {
  LODEN_HOST_DEVICE auto operator()(auto dy, auto x) const { return dy * Sigmoid(x); }
};

LODEN_REGISTER_BINARY("relu_grad", ReluSlope, FloatTypes, "dy", "x");
LODEN_REGISTER_BINARY("sigmoid_grad", SigmoidSlope, FloatTypes, "dy", "y");
LODEN_REGISTER_BINARY("tanh_grad", TanhSlope, FloatTypes, "dy", "y");
LODEN_REGISTER_BINARY("gelu_grad", GeluSlope, FloatTypes, "dy", "x");
LODEN_REGISTER_BINARY("silu_grad", SiluSlope, FloatTypes, "dy", "x");
LODEN_REGISTER_BINARY("softplus_grad", SoftplusSlope, FloatTypes, "dy", "x");

// Given `x` twice, it is the activation itself.
template <typename A>
struct Leaky {
  LODEN_HOST_DEVICE A operator()(A dy, A x) const { return x > 0 ? dy : dy * slope; }

  A slope;
};

template <typename T, typename A = ComputeType<T>>
DenseTensor LeakyReluGradKernel(const Context& ctx, const DenseTensor& dy, const DenseTensor& x,
                                double slope, Out out) {
  return MapInto<T>(ctx, Leaky<A>{static_cast<A>(slope)}, {out}, dy, x);
}

template <typename T>
DenseTensor LeakyReluKernel(const Context& ctx, const DenseTensor& x, double slope, Out out) {
  return LeakyReluGradKernel<T>(ctx, x, x, slope, out);
}

LODEN_REGISTER_KERNEL("leaky_relu", LeakyReluKernel, FloatTypes, ElementWise("x"),
                      Parameter("slope", kDefaultLeak), "out");
LODEN_REGISTER_KERNEL("leaky_relu_grad", LeakyReluGradKernel, FloatTypes, ElementWise("dy"),
                      ElementWise("x"), Parameter("slope", kDefaultLeak), "out");

}  // namespace
}  // namespace loden

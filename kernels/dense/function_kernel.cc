#include "loden/kernels/dense/map_kernels.h"

namespace loden {
namespace {

struct ReciprocalOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return 1 / x; }
};
LODEN_REGISTER_UNARY("reciprocal", ReciprocalOf, FloatTypes);

struct SqrtOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Sqrt(x); }
};
LODEN_REGISTER_UNARY("sqrt", SqrtOf, FloatTypes);

struct RsqrtOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return 1 / Sqrt(x); }
};
LODEN_REGISTER_UNARY("rsqrt", RsqrtOf, FloatTypes);

struct ExpOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Exp(x); }
};
LODEN_REGISTER_UNARY("exp", ExpOf, FloatTypes);

struct LogOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Log(x); }
};
LODEN_REGISTER_UNARY("log", LogOf, FloatTypes);

struct Log1pOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Log1p(x); }
};
LODEN_REGISTER_UNARY("log1p", Log1pOf, FloatTypes);

struct SinOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Sin(x); }
};
LODEN_REGISTER_UNARY("sin", SinOf, FloatTypes);

struct CosOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Cos(x); }
};
LODEN_REGISTER_UNARY("cos", CosOf, FloatTypes);

struct ErfOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Erf(x); }
};
LODEN_REGISTER_UNARY("erf", ErfOf, FloatTypes);

struct FloorOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Floor(x); }
};
LODEN_REGISTER_UNARY("floor", FloorOf, FloatTypes);

struct CeilOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Ceil(x); }
};
LODEN_REGISTER_UNARY("ceil", CeilOf, FloatTypes);

struct RoundOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Round(x); }
};
LODEN_REGISTER_UNARY("round", RoundOf, FloatTypes);

struct PowOf {
  LODEN_HOST_DEVICE auto operator()(auto a, auto b) const { return Pow(a, b); }
};
LODEN_REGISTER_BINARY("pow", PowOf, FloatTypes, "a", "b");

template <typename A>
struct Scaled {
  LODEN_HOST_DEVICE A operator()(A x) const { return x * scale + bias; }

  A scale;
  A bias;
};

template <typename T, typename A = ComputeType<T>>
DenseTensor ScaleKernel(const Context& ctx, const DenseTensor& x, double scale, double bias,
                        Out out) {
  return MapInto<T>(ctx, Scaled<A>{static_cast<A>(scale), static_cast<A>(bias)}, {out}, x);
}
LODEN_REGISTER_KERNEL("scale", ScaleKernel, FloatTypes, ElementWise("x"), "scale",
                      Parameter("bias", 0.0), "out");

template <typename A>
struct Clamped {
  LODEN_HOST_DEVICE A operator()(A x) const { return x < low ? low : x > high ? high : x; }

  A low;
  A high;
};

template <typename T, typename A = ComputeType<T>>
DenseTensor ClampKernel(const Context& ctx, const DenseTensor& x, double low, double high,
                        Out out) {
  LODEN_REQUIRE(low <= high, kInvalidArgument, "there is no value in [", low, ", ", high, ']');
  return MapInto<T>(ctx, Clamped<A>{static_cast<A>(low), static_cast<A>(high)}, {out}, x);
}
LODEN_REGISTER_KERNEL("clamp", ClampKernel, FloatTypes, ElementWise("x"), "low", "high", "out");

}  // namespace
}  // namespace loden

#pragma once

// Element-wise operators. Inputs share a dtype, have any layout, and broadcast by NumPy's rule. A
// ragged input gives a ragged result with its LoD. A new result is row-major, unless the inputs are
// all transposed, and then it is too. Half types are computed in float32, and integers wrap.

#include "loden/framework/operators/typed_operator.h"

#define LODEN_UNARY(Function, name)                          \
  template <DenseOrRagged T>                                 \
  T Function(const Context& ctx, const T& x, Out out = {}) { \
    return CallOperator<name, T>(ctx, x, out);               \
  }

#define LODEN_BINARY(Function, name)                                                     \
  template <DenseOrRagged A, DenseOrRagged B>                                            \
  RaggedIfAny<A, B> Function(const Context& ctx, const A& a, const B& b, Out out = {}) { \
    return CallOperator<name, RaggedIfAny<A, B>>(ctx, a, b, out);                        \
  }

namespace loden {

// For integers and floats. NaN propagates through Maximum and Minimum.
LODEN_UNARY(Neg, "neg")
LODEN_UNARY(Abs, "abs")
LODEN_UNARY(Square, "square")
LODEN_BINARY(Add, "add")
LODEN_BINARY(Sub, "sub")
LODEN_BINARY(Mul, "mul")
LODEN_BINARY(Maximum, "maximum")
LODEN_BINARY(Minimum, "minimum")

// For floats. framework/math.h states each one's error.
LODEN_BINARY(Div, "div")
LODEN_BINARY(Pow, "pow")
LODEN_UNARY(Reciprocal, "reciprocal")
LODEN_UNARY(Sqrt, "sqrt")
LODEN_UNARY(Rsqrt, "rsqrt")
LODEN_UNARY(Exp, "exp")
LODEN_UNARY(Log, "log")
LODEN_UNARY(Log1p, "log1p")
LODEN_UNARY(Sin, "sin")
LODEN_UNARY(Cos, "cos")
LODEN_UNARY(Erf, "erf")
LODEN_UNARY(Floor, "floor")
LODEN_UNARY(Ceil, "ceil")
LODEN_UNARY(Round, "round")  // Halves go to the even neighbour.

// x * scale + bias.
template <DenseOrRagged T>
T Scale(const Context& ctx, const T& x, double scale, double bias = 0, Out out = {}) {
  return CallOperator<"scale", T>(ctx, x, scale, bias, out);
}

// The nearest value in [low, high]. NaN stays.
template <DenseOrRagged T>
T Clamp(const Context& ctx, const T& x, double low, double high, Out out = {}) {
  return CallOperator<"clamp", T>(ctx, x, low, high, out);
}

// Activations, for floats.
LODEN_UNARY(Relu, "relu")
LODEN_UNARY(Sigmoid, "sigmoid")
LODEN_UNARY(Tanh, "tanh")
LODEN_UNARY(Gelu, "gelu")  // x times the normal distribution function: not the tanh approximation.
LODEN_UNARY(Silu, "silu")
LODEN_UNARY(Softplus, "softplus")

inline constexpr double kDefaultLeak = 0.01;
template <DenseOrRagged T>
T LeakyRelu(const Context& ctx, const T& x, double slope = kDefaultLeak, Out out = {}) {
  return CallOperator<"leaky_relu", T>(ctx, x, slope, out);
}

// Their gradients, from the result's gradient `dy` and then the forward input `x` or result `y`.
LODEN_BINARY(ReluGrad, "relu_grad")          // dy, and x or y
LODEN_BINARY(SigmoidGrad, "sigmoid_grad")    // dy, y
LODEN_BINARY(TanhGrad, "tanh_grad")          // dy, y
LODEN_BINARY(GeluGrad, "gelu_grad")          // dy, x
LODEN_BINARY(SiluGrad, "silu_grad")          // dy, x
LODEN_BINARY(SoftplusGrad, "softplus_grad")  // dy, x

template <DenseOrRagged T>
T LeakyReluGrad(const Context& ctx, const T& dy, const T& x, double slope = kDefaultLeak,
                Out out = {}) {
  return CallOperator<"leaky_relu_grad", T>(ctx, dy, x, slope, out);
}

// These give bools, from bools, integers or floats. Only NotEqual holds for a NaN.
LODEN_BINARY(Equal, "equal")
LODEN_BINARY(NotEqual, "not_equal")
LODEN_BINARY(Less, "less")
LODEN_BINARY(LessEqual, "less_equal")
LODEN_BINARY(Greater, "greater")
LODEN_BINARY(GreaterEqual, "greater_equal")

// For bools.
LODEN_UNARY(LogicalNot, "logical_not")
LODEN_BINARY(LogicalAnd, "logical_and")
LODEN_BINARY(LogicalOr, "logical_or")

// `a` where the bool `condition` holds, and `b` elsewhere.
template <DenseOrRagged C, DenseOrRagged A, DenseOrRagged B>
RaggedIfAny<C, A, B> Where(const Context& ctx, const C& condition, const A& a, const B& b,
                           Out out = {}) {
  return CallOperator<"where", RaggedIfAny<C, A, B>>(ctx, condition, a, b, out);
}

// As framework/copy.h's Cast, but it always copies.
template <DenseOrRagged T>
T Cast(const Context& ctx, const T& x, DataType dtype, Out out) {
  return CallOperator<"cast", T>(ctx, x, dtype, out);
}

}  // namespace loden

#undef LODEN_UNARY
#undef LODEN_BINARY

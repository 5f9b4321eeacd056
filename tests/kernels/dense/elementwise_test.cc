#include <numbers>

#include "loden/framework/patterns/convert.h"
#include "references.h"

namespace loden::test {
namespace {

using enum DataType;
using Tensor = const DenseTensor&;

// These go through the typed functions; contracts_test.cc calls by name.
#define UNARY(Function, expression)                                         \
  #Function, [](const Context& ctx, Tensor x) { return Function(ctx, x); }, \
      [](double x) -> double { return expression; }
#define BINARY(Function, expression)                                                     \
  #Function, [](const Context& ctx, Tensor a, Tensor b) { return Function(ctx, a, b); }, \
      [](double a, double b) -> double { return expression; }

struct Operation {
  const char* name;
  Subject subject;
  Formula formula;
  std::vector<Input> inputs = {};
};

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }
double NormalBelow(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double NormalDensity(double x) { return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi); }
// Where `x` is infinite, the factor has vanished sooner.
double Damped(double x, double factor) { return factor == 0 ? 0 : x * factor; }

std::vector<Operation> Arithmetic() {
  return {{UNARY(Neg, -x)},
          {UNARY(Abs, std::abs(x))},
          {UNARY(Square, x * x)},
          {BINARY(Add, a + b)},
          {BINARY(Sub, a - b)},
          {BINARY(Mul, a * b)},
          {BINARY(Maximum, LargerOrNan(a, b))},
          {BINARY(Minimum, SmallerOrNan(a, b))}};
}

std::vector<Operation> Functions() {
  const Input positive = Between(0.01, 9);
  return {{BINARY(Div, a / b)},
          {BINARY(Pow, std::pow(a, b)), {positive}},
          {UNARY(Reciprocal, 1 / x)},
          {UNARY(Sqrt, std::sqrt(x)), {positive}},
          {UNARY(Rsqrt, 1 / std::sqrt(x)), {positive}},
          {UNARY(Exp, std::exp(x)), {Between(-10, 10)}},
          {UNARY(Log, std::log(x)), {positive}},
          {UNARY(Log1p, std::log1p(x)), {Between(-0.9, 3)}},
          {UNARY(Sin, std::sin(x)), {Between(-20, 20)}},
          {UNARY(Cos, std::cos(x)), {Between(-20, 20)}},
          {UNARY(Erf, std::erf(x))},
          {UNARY(Floor, std::floor(x))},
          {UNARY(Ceil, std::ceil(x))},
          {UNARY(Round, std::nearbyint(x)), {Between(-9, 9)}},
          {"Scale", [](const Context& ctx, Tensor x) { return Scale(ctx, x, -1.5, 0.25); },
           [](double x) { return x * -1.5 + 0.25; }},
          {"Clamp", [](const Context& ctx, Tensor x) { return Clamp(ctx, x, -0.5, 1.25); },
           [](double x) { return std::clamp(x, -0.5, 1.25); }}};
}

std::vector<Operation> Activations() {
  const Input wide = Between(-8, 8);
  return {{UNARY(Relu, LargerOrNan(x, 0))},
          {UNARY(LeakyRelu, x < 0 ? 0.01 * x : x)},
          {UNARY(Sigmoid, Logistic(x)), {wide}},
          {UNARY(Tanh, std::tanh(x)), {wide}},
          {UNARY(Gelu, Damped(x, NormalBelow(x)))},
          {UNARY(Silu, Damped(x, Logistic(x))), {wide}},
          {UNARY(Softplus, x > 50 ? x : std::log1p(std::exp(x))), {wide}}};
}

std::vector<Operation> Gradients() {
  return {{BINARY(ReluGrad, b > 0 ? a : 0)},
          {BINARY(LeakyReluGrad, b > 0 ? a : 0.01 * a)},
          {BINARY(SigmoidGrad, a * b * (1 - b)), {{}, Between(0, 1)}},
          {BINARY(TanhGrad, a * (1 - b * b)), {{}, Between(-1, 1)}},
          {BINARY(GeluGrad, a * (NormalBelow(b) + Damped(b, NormalDensity(b))))},
          {BINARY(SiluGrad, a * (Logistic(b) + Damped(b, Logistic(b) * Logistic(-b))))},
          {BINARY(SoftplusGrad, a * Logistic(b))}};
}

std::vector<Operation> Comparisons() {
  return {{BINARY(Equal, a == b)},     {BINARY(NotEqual, a != b)}, {BINARY(Less, a < b)},
          {BINARY(LessEqual, a <= b)}, {BINARY(Greater, a > b)},   {BINARY(GreaterEqual, a >= b)}};
}

std::vector<Operation> Logic() {
  return {{UNARY(LogicalNot, x == 0)},
          {BINARY(LogicalAnd, a != 0 && b != 0)},
          {BINARY(LogicalOr, a != 0 || b != 0)}};
}

// The operators share their loops, so float32 gets every shape and the other dtypes a few.
void ExpectMatches(const Context& ctx, const std::vector<Operation>& operations, Cases cases = {}) {
  for (const Operation& op : operations) {
    if (!op.inputs.empty()) cases.inputs = op.inputs;
    Cases few = cases;
    few.shapes = FewShapes();
    EXPECT_TRUE(MatchesReference(ctx, op.subject, op.formula, few)) << op.name;
    Cases all = cases;
    all.dtypes = {kFloat32};
    EXPECT_TRUE(MatchesReference(ctx, op.subject, op.formula, all)) << op.name;
    cases.inputs = {};
  }
}

LODEN_TEST(ElementWise, Arithmetic) { ExpectMatches(ctx(), Arithmetic()); }
LODEN_TEST(ElementWise, Functions) { ExpectMatches(ctx(), Functions()); }
LODEN_TEST(ElementWise, Activations) { ExpectMatches(ctx(), Activations()); }
LODEN_TEST(ElementWise, Gradients) { ExpectMatches(ctx(), Gradients()); }

LODEN_TEST(ElementWise, Comparisons) {
  ExpectMatches(ctx(), Comparisons(), {.dtypes = RealDataTypes(), .output_dtypes = {kBool}});
}

LODEN_TEST(ElementWise, Logic) {
  for (const Operation& op : Logic()) {
    EXPECT_TRUE(MatchesReference(ctx(), op.subject, op.formula,
                                 {.dtypes = {kBool}, .output_dtypes = {kBool}}))
        << op.name;
  }
}

LODEN_TEST(ElementWise, EachElementSizeTakesEveryShape) {
  EXPECT_TRUE(MatchesReference(ctx(), "add", [](double a, double b) { return a + b; },
                               {.dtypes = {kInt8, kFloat16, kBFloat16, kInt64, kFloat64}}));
}

LODEN_TEST(ElementWise, IntegersWrap) {
  for (const DataType dtype : kIntegers) {
    for (const Operation& op : Arithmetic()) {
      const auto wrapped = [&](const Arrays& inputs) {
        Array result = op.formula(inputs)[0];
        VisitDataType(dtype, [&]<typename T>(TypeTag<T>) {
          for (double& x : result.values) x = Convert<double>(Convert<T>(static_cast<int64_t>(x)));
        });
        return result;
      };
      const Formula unary = [&](const Array& x) { return wrapped({x}); };
      const Formula binary = [&](const Array& a, const Array& b) { return wrapped({a, b}); };
      EXPECT_TRUE(
          MatchesReference(ctx(), op.subject, op.formula.arity() == 1 ? unary : binary,
                           {.dtypes = {dtype}, .shapes = FewShapes(), .output_dtypes = {dtype}}))
          << op.name;
    }
  }
}

LODEN_TEST(ElementWise, WideIntegersKeepEveryBit) {
  const auto of = [&](const std::vector<int64_t>& values) { return To(ctx(), FromVector(values)); };
  const DenseTensor a = of({INT64_MAX, INT64_MIN});
  const DenseTensor b = of({INT64_MAX - 1, INT64_MIN + 1});
  EXPECT_THAT(Sub(ctx(), a, b), TensorEq({1, -1}));
  EXPECT_THAT(Add(ctx(), a, a), TensorEq({-2, 0}));
  EXPECT_THAT(Abs(ctx(), a), TensorEq(a));
  EXPECT_THAT(Minimum(ctx(), a, b), TensorEq(of({INT64_MAX - 1, INT64_MIN})));
  EXPECT_THAT(Greater(ctx(), a, b), TensorEq({1, 0}));
  EXPECT_THAT(Less(ctx(), a.Reinterpret(kUInt64), TensorOf(ctx(), {1}, kUInt64)), TensorEq({0, 0}));
}

const Doubles kSpecial = {kNan, kInf, -kInf, 0,  -0.0, 1,    -1,   0.5,   -0.5,  1.5,
                          2.5,  -2.5, 3,     -3, 2,    1e-3, 1000, -1000, 60000, -60000};

LODEN_TEST(ElementWise, SpecialValues) {
  for (const DataType dtype : kFloatTypes) {
    const DenseTensor row = TensorOf(ctx(), kSpecial, dtype);
    for (const auto& operations : {Arithmetic(), Functions(), Activations(), Comparisons()}) {
      for (const Operation& op : operations) {
        Values inputs = {row, row.Unsqueeze(1)};
        inputs.resize(op.formula.arity());
        EXPECT_TRUE(MatchesReferenceOn(ctx(), op.subject, op.formula, inputs)) << op.name;
      }
    }
    for (const Operation& op : Gradients()) {
      const Values inputs = {TensorOf(ctx(), {2}, dtype), row.Slice(0, 1, row.numel())};
      EXPECT_TRUE(MatchesReferenceOn(ctx(), op.subject, op.formula, inputs)) << op.name;
    }
  }
}

LODEN_TEST(ElementWise, ZerosKeepTheirSign) {
  const DenseTensor x = TensorOf(ctx(), {0, -0.0, -0.25});
  const auto signs = [&](const DenseTensor& y) {
    return Less(ctx(), Reciprocal(ctx(), y), Zeros(ctx(), {}));
  };
  EXPECT_THAT(signs(Neg(ctx(), x)), TensorEq({1, 0, 0}));
  EXPECT_THAT(signs(Abs(ctx(), x)), TensorEq({0, 0, 0}));
  EXPECT_THAT(signs(Round(ctx(), x)), TensorEq({0, 1, 1}));
  EXPECT_THAT(signs(Ceil(ctx(), x)), TensorEq({0, 1, 1}));
}

LODEN_TEST(ElementWise, GradientsAreTheDerivatives) {
  const Values x = {Scale(ctx(), RandomTensor(ctx(), {3, 11}, kFloat64, 1), 3)};
  for (const std::string name : {"relu", "leaky_relu", "gelu", "silu", "softplus"})
    EXPECT_TRUE(MatchesNumericGradient(ctx(), name.c_str(), (name + "_grad").c_str(), x)) << name;
  EXPECT_TRUE(MatchesNumericGradient(ctx(), Subject("leaky_relu", {{"slope", -2}}),
                                     Subject("leaky_relu_grad", {{"slope", -2}}), x));
  const auto sigmoid_grad = [](const Context& ctx, Tensor dy, Tensor in) {
    return SigmoidGrad(ctx, dy, Sigmoid(ctx, in));
  };
  const auto tanh_grad = [](const Context& ctx, Tensor dy, Tensor in) {
    return TanhGrad(ctx, dy, Tanh(ctx, in));
  };
  EXPECT_TRUE(MatchesNumericGradient(ctx(), "sigmoid", sigmoid_grad, x));
  EXPECT_TRUE(MatchesNumericGradient(ctx(), "tanh", tanh_grad, x));
}

LODEN_TEST(Where, PicksWithoutMixing) {
  const auto where = [](const Context& ctx, Tensor c, Tensor a, Tensor b) {
    return Where(ctx, c, a, b);
  };
  const auto picked = [](double c, double a, double b) { return c != 0 ? a : b; };
  const Input condition = {.dtype = kBool};
  EXPECT_TRUE(
      MatchesReference(ctx(), where, picked, {.inputs = {condition}, .dtypes = {kFloat32}}));
  EXPECT_TRUE(
      MatchesReference(ctx(), where, picked,
                       {.inputs = {condition}, .dtypes = RealDataTypes(), .shapes = FewShapes()}));
  EXPECT_THAT(Where(ctx(), TensorOf(ctx(), {1, 0, 0}, kBool), TensorOf(ctx(), {1, kNan, kInf}),
                    TensorOf(ctx(), {kNan, 2, -kInf})),
              TensorEq({1, 2, -kInf}));
}

LODEN_TEST(Cast, AlwaysCopies) {
  const DenseTensor x = TensorOf(ctx(), {-1.9, 300, kNan});
  EXPECT_THAT(Cast(ctx(), x, kInt8, Out()), TensorEq({-1, 127, 0}).WithDataType(kInt8));
  EXPECT_FALSE(Cast(ctx(), x, kFloat32, Out()).IsAliasOf(x));
}

LODEN_TEST(ElementWise, OutputsThatBypassTheCache) {
  constexpr int64_t kStreamedBytes = 16 << 20;  // On any machine.
  for (const auto& [dtype, width] : {std::pair(kFloat32, 1001), {kBFloat16, 33}}) {
    const int64_t rows = kStreamedBytes / SizeOf(dtype) / width + 1;
    EXPECT_TRUE(MatchesReferenceOn(
        ctx(), "add", [](double a, double b) { return a + b; },
        {RandomTensor(ctx(), {rows, 1}, dtype, 1), RandomTensor(ctx(), {width}, dtype, 2)}));
  }
}

LODEN_TEST(ElementWise, ErrorsNameTheOperatorAndTheValues) {
  const DenseTensor x = Zeros(ctx(), {2, 3});
  const DenseTensor flags = Zeros(ctx(), {3}, kBool);
  LODEN_EXPECT_ERROR(Add(ctx(), x, x.Transpose()), kInvalidArgument,
                     "add: shapes [2, 3] and [3, 2]");
  LODEN_EXPECT_ERROR(Less(ctx(), x, flags), kInvalidArgument,
                     "less: expected float32 elements, not bool");
  LODEN_EXPECT_ERROR(Gelu(ctx(), Zeros(ctx(), {1}, kInt32)), kNotFound,
                     "gelu: no kernel for int32");
  LODEN_EXPECT_ERROR(Add(ctx(), flags, flags), kNotFound, "add: no kernel for bool");
  LODEN_EXPECT_ERROR(Clamp(ctx(), x, 2, 1), kInvalidArgument, "clamp: there is no value in [2, 1]");
  LODEN_EXPECT_ERROR(Clamp(ctx(), x, kNan, 1), kInvalidArgument,
                     "clamp: there is no value in [nan");
  LODEN_EXPECT_ERROR(Where(ctx(), x, x, x), kNotFound, "where: no kernel for float32");
  LODEN_EXPECT_ERROR(Where(ctx(), flags, x, Zeros(ctx(), {3}, kInt32)), kInvalidArgument,
                     "where: expected float32 elements, not int32");
  LODEN_EXPECT_ERROR(Cast(ctx(), Zeros(ctx(), {1}, kComplex64), kFloat32, Out()), kInvalidArgument,
                     "cast: casting complex64 to float32");
}

}  // namespace
}  // namespace loden::test

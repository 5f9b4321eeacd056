// Loden's side of the `dense` suite.

#include "loden/tools/bench/workloads/dense.h"

#include <string>
#include <tuple>

#include "loden/tools/bench/ours/tensors.h"

namespace loden::bench {
namespace {

struct Operands : DenseOperands<DenseTensor> {
  explicit Operands(const Arguments& arguments)
      : DenseOperands(arguments, Input), ctx(MakeContext(arguments)) {
    if (arguments.Has("dtype")) dtype = DataTypeNamed(arguments.Text("dtype"));
    if (arguments.Has("activation"))
      activation = EnumNamed<Activation>(arguments.Text("activation"));
  }

  Axes axes() const { return axis ? Axes(*axis) : Axes(); }
  Shape extents() const { return {shape[0], shape[1]}; }

  Context ctx;
  DataType dtype = DataType::kFloat32;
  Activation activation = Activation::kNone;
};

using In = const Operands&;
using Entry = TableEntry<Operands>;
using Tensor = const DenseTensor&;
using Pair = std::tuple<DenseTensor, DenseTensor>;

// From the example plugin.
constinit TypedOperator<Pair(Tensor, Tensor, Tensor, double)> rms_norm("acme::rms_norm");
constinit TypedOperator<Pair(Tensor, Tensor, Tensor, Tensor, double)> rms_norm_grad(
    "acme::rms_norm_grad");

constexpr int64_t kSeed = 7;

const Entry kEntries[] = {
    {"neg", [](In in) { return Neg(in.ctx, in.x); }},
    {"abs", [](In in) { return Abs(in.ctx, in.x); }},
    {"square", [](In in) { return Square(in.ctx, in.x); }},
    {"reciprocal", [](In in) { return Reciprocal(in.ctx, in.x); }},
    {"sqrt", [](In in) { return Sqrt(in.ctx, in.x); }},
    {"rsqrt", [](In in) { return Rsqrt(in.ctx, in.x); }},
    {"exp", [](In in) { return Exp(in.ctx, in.x); }},
    {"log", [](In in) { return Log(in.ctx, in.x); }},
    {"log1p", [](In in) { return Log1p(in.ctx, in.x); }},
    {"sin", [](In in) { return Sin(in.ctx, in.x); }},
    {"cos", [](In in) { return Cos(in.ctx, in.x); }},
    {"erf", [](In in) { return Erf(in.ctx, in.x); }},
    {"floor", [](In in) { return Floor(in.ctx, in.x); }},
    {"ceil", [](In in) { return Ceil(in.ctx, in.x); }},
    {"round", [](In in) { return Round(in.ctx, in.x); }},
    {"relu", [](In in) { return Relu(in.ctx, in.x); }},
    {"sigmoid", [](In in) { return Sigmoid(in.ctx, in.x); }},
    {"tanh", [](In in) { return Tanh(in.ctx, in.x); }},
    {"gelu", [](In in) { return Gelu(in.ctx, in.x); }},
    {"silu", [](In in) { return Silu(in.ctx, in.x); }},
    {"softplus", [](In in) { return Softplus(in.ctx, in.x); }},
    {"logical_not", [](In in) { return LogicalNot(in.ctx, in.x); }},
    {"scale", [](In in) { return Scale(in.ctx, in.x, kScale, kShift); }},
    {"clamp", [](In in) { return Clamp(in.ctx, in.x, -kClampLimit, kClampLimit); }},
    {"leaky_relu", [](In in) { return LeakyRelu(in.ctx, in.x, kLeak); }},
    {"cast", [](In in) { return Cast(in.ctx, in.x, in.dtype, {}); }},

    {"add", [](In in) { return Add(in.ctx, in.x, in.y); }},
    {"sub", [](In in) { return Sub(in.ctx, in.x, in.y); }},
    {"mul", [](In in) { return Mul(in.ctx, in.x, in.y); }},
    {"div", [](In in) { return Div(in.ctx, in.x, in.y); }},
    {"pow", [](In in) { return Pow(in.ctx, in.x, in.y); }},
    {"maximum", [](In in) { return Maximum(in.ctx, in.x, in.y); }},
    {"minimum", [](In in) { return Minimum(in.ctx, in.x, in.y); }},
    {"equal", [](In in) { return Equal(in.ctx, in.x, in.y); }},
    {"not_equal", [](In in) { return NotEqual(in.ctx, in.x, in.y); }},
    {"less", [](In in) { return Less(in.ctx, in.x, in.y); }},
    {"less_equal", [](In in) { return LessEqual(in.ctx, in.x, in.y); }},
    {"greater", [](In in) { return Greater(in.ctx, in.x, in.y); }},
    {"greater_equal", [](In in) { return GreaterEqual(in.ctx, in.x, in.y); }},
    {"logical_and", [](In in) { return LogicalAnd(in.ctx, in.x, in.y); }},
    {"logical_or", [](In in) { return LogicalOr(in.ctx, in.x, in.y); }},
    {"where", [](In in) { return Where(in.ctx, in.condition, in.x, in.y); }},

    {"relu_grad", [](In in) { return ReluGrad(in.ctx, in.dy, in.x); }},
    {"sigmoid_grad", [](In in) { return SigmoidGrad(in.ctx, in.dy, in.x); }},
    {"tanh_grad", [](In in) { return TanhGrad(in.ctx, in.dy, in.x); }},
    {"gelu_grad", [](In in) { return GeluGrad(in.ctx, in.dy, in.x); }},
    {"silu_grad", [](In in) { return SiluGrad(in.ctx, in.dy, in.x); }},
    {"softplus_grad", [](In in) { return SoftplusGrad(in.ctx, in.dy, in.x); }},
    {"leaky_relu_grad", [](In in) { return LeakyReluGrad(in.ctx, in.dy, in.x, kLeak); }},

    {"fill", [](In in) { return Full(in.ctx, in.extents(), kFillValue, in.dtype); }},
    {"arange",
     [](In in) {
       return Arange(in.ctx, 0, static_cast<double>(in.shape[0] * in.shape[1]), 1, in.dtype);
     }},
    {"uniform", [](In in) { return Uniform(in.ctx, in.extents(), kSeed, 0, 0, 1, in.dtype); }},
    {"normal", [](In in) { return Normal(in.ctx, in.extents(), kSeed, 0, 0, 1, in.dtype); }},

    {"concat", [](In in) { return Concat(in.ctx, {in.x, in.y}, *in.axis); }},
    {"stack", [](In in) { return Stack(in.ctx, {in.x, in.y}, *in.axis); }},
    {"gather", [](In in) { return Gather(in.ctx, in.x, in.indices, *in.axis); }},
    {"scatter_add", [](In in) { return ScatterAdd(in.ctx, in.x, in.indices, in.y, *in.axis); }},

    {"matmul", [](In in) { return MatMul(in.ctx, in.x, in.y); }},
    {"batched_matmul", [](In in) { return MatMul(in.ctx, in.x, in.y); }},
    {"linear", [](In in) { return Linear(in.ctx, in.x, in.weight, in.bias, in.activation); }},

    {"sum", [](In in) { return Sum(in.ctx, in.x, in.axes()); }},
    {"mean", [](In in) { return Mean(in.ctx, in.x, in.axes()); }},
    {"max", [](In in) { return Max(in.ctx, in.x, in.axes()); }},
    {"min", [](In in) { return Min(in.ctx, in.x, in.axes()); }},
    {"argmax", [](In in) { return ArgMax(in.ctx, in.x, *in.axis); }},
    {"argmin", [](In in) { return ArgMin(in.ctx, in.x, *in.axis); }},
    {"cumsum", [](In in) { return CumSum(in.ctx, in.x, *in.axis); }},

    {"softmax", [](In in) { return Softmax(in.ctx, in.x, *in.axis); }},
    {"log_softmax", [](In in) { return LogSoftmax(in.ctx, in.x, *in.axis); }},
    {"softmax_grad", [](In in) { return SoftmaxGrad(in.ctx, in.dy, in.y, *in.axis); }},
    {"log_softmax_grad", [](In in) { return LogSoftmaxGrad(in.ctx, in.dy, in.y, *in.axis); }},
    {"layer_norm", [](In in) { return LayerNorm(in.ctx, in.x, in.weight, in.bias, kEpsilon); }},
    {"layer_norm_grad",
     [](In in) { return LayerNormGrad(in.ctx, in.dy, in.x, in.weight, kEpsilon); }},
    {"l2_normalize", [](In in) { return L2Normalize(in.ctx, in.x, kEpsilon); }},
    {"cross_entropy", [](In in) { return CrossEntropy(in.ctx, in.x, in.indices); }},
    {"cross_entropy_grad", [](In in) { return CrossEntropyGrad(in.ctx, in.dy, in.x, in.indices); }},

    {"rms_norm", [](In in) { return rms_norm(in.ctx, in.x, in.y, in.weight, kEpsilon); }},
    {"rms_norm_grad",
     [](In in) { return rms_norm_grad(in.ctx, in.dy, in.y, in.x, in.weight, kEpsilon); }},
};

// libtorch breaks ties as it likes, so positions are checked by what they point at.
const Operation kTopK("top_k", [](const Arguments& arguments) -> Formulations {
  const Operands in(arguments);
  const auto describe = [=](const Pair& best) -> Results {
    const auto& [values, positions] = best;
    const int64_t columns = positions.extent(1);
    std::vector<int64_t> elements;
    for (int64_t i = 0; const int64_t position : ToVector<int64_t>(positions)) {
      elements.push_back(*in.axis == 0 ? position * columns + i % columns
                                       : i / columns * in.x.extent(1) + position);
      ++i;
    }
    const DenseTensor picked =
        Gather(in.ctx, Contiguous(in.ctx, in.x).Reshape({-1}), To(in.ctx, FromVector(elements)), 0);
    return {Describe(values), Describe(picked.Reshape(positions.shape().dims()))};
  };
  const auto call = [=] { return TopK(in.ctx, in.x, in.k, *in.axis); };
  return {Queued(in.ctx, Formulate("default", call, describe))};
});

}  // namespace
}  // namespace loden::bench

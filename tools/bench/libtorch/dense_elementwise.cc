// libtorch's side of the `dense` suite: element-wise operators and generators.

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/gelu_backward.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/leaky_relu_backward.h>
#include <ATen/ops/sigmoid_backward.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/silu_backward.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/softplus_backward.h>
#include <ATen/ops/tanh_backward.h>
#include <ATen/ops/threshold_backward.h>

#include "loden/tools/bench/libtorch/dense.h"

namespace loden::bench {
namespace {

const Entry kEntries[] = {
    {"neg", "neg", [](In in) { return in.x.neg(); }},
    {"abs", "abs", [](In in) { return in.x.abs(); }},
    {"square", "square", [](In in) { return in.x.square(); }},
    {"square", "mul", [](In in) { return in.x.mul(in.x); }},
    {"reciprocal", "reciprocal", [](In in) { return in.x.reciprocal(); }},
    {"sqrt", "sqrt", [](In in) { return in.x.sqrt(); }},
    {"rsqrt", "rsqrt", [](In in) { return in.x.rsqrt(); }},
    {"exp", "exp", [](In in) { return in.x.exp(); }},
    {"log", "log", [](In in) { return in.x.log(); }},
    {"log1p", "log1p", [](In in) { return in.x.log1p(); }},
    {"sin", "sin", [](In in) { return in.x.sin(); }},
    {"cos", "cos", [](In in) { return in.x.cos(); }},
    {"erf", "erf", [](In in) { return in.x.erf(); }},
    {"floor", "floor", [](In in) { return in.x.floor(); }},
    {"ceil", "ceil", [](In in) { return in.x.ceil(); }},
    {"round", "round", [](In in) { return in.x.round(); }},
    {"relu", "relu", [](In in) { return in.x.relu(); }},
    {"relu", "clamp_min", [](In in) { return in.x.clamp_min(0); }},
    {"sigmoid", "sigmoid", [](In in) { return in.x.sigmoid(); }},
    {"tanh", "tanh", [](In in) { return in.x.tanh(); }},
    {"gelu", "gelu", [](In in) { return at::gelu(in.x); }},
    {"silu", "silu", [](In in) { return at::silu(in.x); }},
    {"softplus", "softplus", [](In in) { return at::softplus(in.x); }},
    {"logical_not", "logical_not", [](In in) { return in.x.logical_not(); }},
    {"logical_not", "bitwise_not", [](In in) { return in.x.bitwise_not(); }},
    {"scale", "mul+add", [](In in) { return in.x.mul(kScale).add_(kShift); }},
    {"clamp", "clamp", [](In in) { return in.x.clamp(-kClampLimit, kClampLimit); }},
    {"leaky_relu", "leaky_relu", [](In in) { return at::leaky_relu(in.x, kLeak); }},
    {"cast", "to", [](In in) { return in.x.to(in.dtype, /*non_blocking=*/false, /*copy=*/true); }},

    {"add", "add", [](In in) { return in.x.add(in.y); }},
    {"sub", "sub", [](In in) { return in.x.sub(in.y); }},
    {"mul", "mul", [](In in) { return in.x.mul(in.y); }},
    {"div", "div", [](In in) { return in.x.div(in.y); }},
    {"pow", "pow", [](In in) { return in.x.pow(in.y); }},
    {"maximum", "maximum", [](In in) { return in.x.maximum(in.y); }},
    {"maximum", "clamp_min", [](In in) { return in.x.clamp_min(in.y); }},
    {"minimum", "minimum", [](In in) { return in.x.minimum(in.y); }},
    {"minimum", "clamp_max", [](In in) { return in.x.clamp_max(in.y); }},
    {"equal", "eq", [](In in) { return in.x.eq(in.y); }},
    {"not_equal", "ne", [](In in) { return in.x.ne(in.y); }},
    {"less", "lt", [](In in) { return in.x.lt(in.y); }},
    {"less_equal", "le", [](In in) { return in.x.le(in.y); }},
    {"greater", "gt", [](In in) { return in.x.gt(in.y); }},
    {"greater_equal", "ge", [](In in) { return in.x.ge(in.y); }},
    {"logical_and", "logical_and", [](In in) { return in.x.logical_and(in.y); }},
    {"logical_and", "bitwise_and", [](In in) { return in.x.bitwise_and(in.y); }},
    {"logical_or", "logical_or", [](In in) { return in.x.logical_or(in.y); }},
    {"logical_or", "bitwise_or", [](In in) { return in.x.bitwise_or(in.y); }},
    {"where", "where", [](In in) { return in.x.where(in.condition, in.y); }},

    {"relu_grad", "backward", [](In in) { return at::threshold_backward(in.dy, in.x, 0); }},
    {"sigmoid_grad", "backward", [](In in) { return at::sigmoid_backward(in.dy, in.x); }},
    {"tanh_grad", "backward", [](In in) { return at::tanh_backward(in.dy, in.x); }},
    {"gelu_grad", "backward", [](In in) { return at::gelu_backward(in.dy, in.x); }},
    {"silu_grad", "backward", [](In in) { return at::silu_backward(in.dy, in.x); }},
    {"softplus_grad", "backward",
     [](In in) { return at::softplus_backward(in.dy, in.x, /*beta=*/1, /*threshold=*/20); }},
    {"leaky_relu_grad", "backward",
     [](In in) { return at::leaky_relu_backward(in.dy, in.x, kLeak, /*self_is_result=*/false); }},

    {"fill", "full", [](In in) { return at::full(in.shape, kFillValue, in.dtype); }},
    {"fill", "fill_", [](In in) { return at::empty(in.shape, in.dtype).fill_(kFillValue); }},
    {"arange", "arange", [](In in) { return at::arange(in.shape[0] * in.shape[1], in.dtype); }},
    {"uniform", "uniform_", [](In in) { return at::empty(in.shape, in.dtype).uniform_(); }},
    {"normal", "normal_", [](In in) { return at::empty(in.shape, in.dtype).normal_(); }},
};

const TorchOperation kScaleInOnePass("scale", [](const Arguments& arguments) -> Formulations {
  const at::Tensor x = Input(arguments, "x");
  const at::Tensor shift = at::full({}, kShift, x.options());
  return {Formulate("add", [=] { return shift.add(x, kScale); })};
});

}  // namespace
}  // namespace loden::bench

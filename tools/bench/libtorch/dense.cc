// libtorch's side of the `dense` suite: all but the element-wise operators. A gradient gets for
// free whatever autograd would have saved from the forward pass.

#include "loden/tools/bench/libtorch/dense.h"

#include <ATen/ops/_log_softmax.h>
#include <ATen/ops/_log_softmax_backward_data.h>
#include <ATen/ops/_softmax.h>
#include <ATen/ops/_softmax_backward_data.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/native_layer_norm.h>
#include <ATen/ops/native_layer_norm_backward.h>
#include <ATen/ops/nll_loss_backward.h>
#include <ATen/ops/nll_loss_forward.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/stack.h>

#include <map>
#include <optional>
#include <tuple>

#include "loden/tools/bench/libtorch/onednn.h"

namespace loden::bench {
namespace {

using at::Tensor;

constexpr int64_t kNoReduction = 0;
constexpr int64_t kIgnoredLabel = -100;

// The indices for each element, as gather and scatter take them.
Tensor Expanded(In in) { return in.indices.unsqueeze(1 - *in.axis).expand_as(in.x); }

Tensor Norms(const Tensor& x) { return at::linalg_vector_norm(x, 2, {1}, /*keepdim=*/true); }

Tensor InverseRms(const Tensor& x) {
  return Norms(x).square_().div_(x.size(1)).add_(kEpsilon).rsqrt_();
}

Tensor LogProbabilities(In in) { return at::_log_softmax(in.x, 1, false); }

const Entry kEntries[] = {
    {"concat", "cat", [](In in) { return at::cat({in.x, in.y}, *in.axis); }},
    {"stack", "stack", [](In in) { return at::stack({in.x, in.y}, *in.axis); }},
    {"gather", "index_select", [](In in) { return in.x.index_select(*in.axis, in.indices); }},
    {"gather", "gather", [](In in) { return in.x.gather(*in.axis, Expanded(in)); }},
    {"scatter_add", "index_add", [](In in) { return in.x.index_add(*in.axis, in.indices, in.y); }},
    {"scatter_add", "scatter_add",
     [](In in) { return in.x.scatter_add(*in.axis, Expanded(in), in.y); }},

    {"matmul", "mm", [](In in) { return in.x.mm(in.y); }},
    {"batched_matmul", "bmm", [](In in) { return in.x.bmm(in.y); }},

    {"sum", "sum", [](In in) { return in.axis ? in.x.sum(*in.axis) : in.x.sum(); }},
    {"mean", "mean", [](In in) { return in.axis ? in.x.mean(*in.axis) : in.x.mean(); }},
    {"max", "amax", [](In in) { return in.axis ? in.x.amax(*in.axis) : in.x.amax(); }},
    {"max", "max", [](In in) { return in.axis ? std::get<0>(in.x.max(*in.axis)) : in.x.max(); }},
    {"min", "amin", [](In in) { return in.axis ? in.x.amin(*in.axis) : in.x.amin(); }},
    {"min", "min", [](In in) { return in.axis ? std::get<0>(in.x.min(*in.axis)) : in.x.min(); }},
    {"argmax", "argmax", [](In in) { return in.x.argmax(in.axis); }},
    {"argmax", "max", [](In in) { return std::get<1>(in.x.max(*in.axis)); }},
    {"argmin", "argmin", [](In in) { return in.x.argmin(in.axis); }},
    {"argmin", "min", [](In in) { return std::get<1>(in.x.min(*in.axis)); }},
    {"cumsum", "cumsum", [](In in) { return in.x.cumsum(*in.axis); }},

    {"softmax", "softmax", [](In in) { return at::_softmax(in.x, *in.axis, false); }},
    {"log_softmax", "log_softmax", [](In in) { return at::_log_softmax(in.x, *in.axis, false); }},
    {"softmax_grad", "backward",
     [](In in) { return at::_softmax_backward_data(in.dy, in.y, *in.axis, in.dtype); }},
    {"log_softmax_grad", "backward",
     [](In in) { return at::_log_softmax_backward_data(in.dy, in.y, *in.axis, in.dtype); }},
    {"layer_norm", "native_layer_norm",
     [](In in) {
       return std::get<0>(at::native_layer_norm(in.x, in.x.size(1), in.weight, in.bias, kEpsilon));
     }},
    {"l2_normalize", "div", [](In in) { return in.x.div(Norms(in.x).clamp_min_(kEpsilon)); }},
    {"l2_normalize", "mul",
     [](In in) { return in.x.mul(Norms(in.x).clamp_min_(kEpsilon).reciprocal_()); }},
    {"cross_entropy", "log_softmax+nll_loss",
     [](In in) {
       return std::get<0>(
           at::nll_loss_forward(LogProbabilities(in), in.indices, {}, kNoReduction, kIgnoredLabel));
     }},

    {"rms_norm", "add+rms_norm",
     [](In in) {
       const Tensor sum = in.x.add(in.y);
       return std::tuple(at::rms_norm(sum, sum.size(1), in.weight, kEpsilon), sum);
     }},
    {"rms_norm", "add+norm+mul",
     [](In in) {
       const Tensor sum = in.x.add(in.y);
       return std::tuple(sum.mul(InverseRms(sum)).mul_(in.weight), sum);
     }},
};

// Ties may go either way, so positions are checked by what they point at.
const TorchOperation kTopK("top_k", [](const Arguments& arguments) -> Formulations {
  const Operands in(arguments);
  return {Formulate(
      "topk", [=] { return in.x.topk(in.k, *in.axis); },
      [=](const std::tuple<Tensor, Tensor>& best) {
        return Describe(std::tuple(std::get<0>(best), in.x.gather(*in.axis, std::get<1>(best))));
      })};
});

Formulations ByOneDnn(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                      const std::string& activation) {
  if (!HasOneDnn(x.scalar_type())) return {};
  return {Formulate("linear_pointwise", [=] { return OneDnnLinear(x, weight, bias, activation); })};
}

const TorchOperation kMatMul("matmul", [](const Arguments& arguments) {
  return ByOneDnn(Input(arguments, "x"), Input(arguments, "y"), {}, "none");
});

const TorchOperation kLinear("linear", [](const Arguments& arguments) {
  static const std::map<std::string, void (*)(Tensor&)> activations = {
      {"none", [](Tensor&) {}},
      {"relu", [](Tensor& y) { y.relu_(); }},
      {"gelu", [](Tensor& y) { at::gelu_(y); }},
      {"silu", [](Tensor& y) { at::silu_(y); }},
      {"sigmoid", [](Tensor& y) { y.sigmoid_(); }},
      {"tanh", [](Tensor& y) { y.tanh_(); }}};
  const Operands in(arguments);
  const std::string& activation = arguments.Text("activation");
  Formulations formulations = ByOneDnn(in.x, in.weight, in.bias, activation);
  formulations.insert(formulations.begin(),
                      Formulate("addmm", [=, activate = activations.at(activation)] {
                        Tensor y = in.bias.addmm(in.x, in.weight);
                        activate(y);
                        return y;
                      }));
  return formulations;
});

const TorchOperation kLayerNormGrad(
    "layer_norm_grad", [](const Arguments& arguments) -> Formulations {
      const Operands in(arguments);
      const int64_t width = in.x.size(1);
      const auto saved = at::native_layer_norm(in.x, width, in.weight, in.weight, kEpsilon);
      return {Formulate("backward", [=, mean = std::get<1>(saved), scale = std::get<2>(saved)] {
        return at::native_layer_norm_backward(in.dy, in.x, width, mean, scale, in.weight, in.weight,
                                              {true, true, true});
      })};
    });

const TorchOperation kCrossEntropyGrad(
    "cross_entropy_grad", [](const Arguments& arguments) -> Formulations {
      const Operands in(arguments);
      const Tensor saved = LogProbabilities(in);
      const Tensor total_weight = saved.new_zeros({});
      const Tensor labels = in.indices.unsqueeze(1);
      const Tensor dloss = in.dy.unsqueeze(1);
      return {
          Formulate("backward",
                    [=] {
                      const Tensor dsaved = at::nll_loss_backward(
                          in.dy, saved, in.indices, {}, kNoReduction, kIgnoredLabel, total_weight);
                      return at::_log_softmax_backward_data(dsaved, saved, 1, in.dtype);
                    }),
          Formulate("exp+scatter",
                    [=] { return saved.exp().mul_(dloss).scatter_add_(1, labels, dloss.neg()); }),
          Formulate("softmax+scatter", [=] {
            return at::_softmax(in.x, 1, false).mul_(dloss).scatter_add_(1, labels, dloss.neg());
          })};
    });

// Here x is the forward pass's sum, and y is its gradient.
const TorchOperation kRmsNormGrad("rms_norm_grad", [](const Arguments& arguments) -> Formulations {
  const Operands in(arguments);
  const int64_t width = in.x.size(1);
  const Tensor scale = InverseRms(in.x);
  const Tensor normal = in.x.mul(scale);
  const auto mean_with_weight = [=](const Tensor& rows) {
    return rows.mv(in.weight).div_(width).unsqueeze(1);
  };
  return {Formulate("steps",
                    [=] {
                      const Tensor terms = in.dy.mul(normal);
                      const Tensor dnormal =
                          in.dy.mul(in.weight).addcmul_(normal, mean_with_weight(terms), -1);
                      return std::tuple(in.y.addcmul(dnormal, scale), terms.sum(0));
                    }),
          // A layer norm's gradient at a mean of zero lacks only a constant in each row.
          Formulate("layer_norm_backward", [=, mean = scale.new_zeros(scale.sizes())] {
            const auto [dx, dweight, dbias] = at::native_layer_norm_backward(
                in.dy, in.x, width, mean, scale, in.weight, {}, {true, true, false});
            return std::tuple(dx.add_(mean_with_weight(in.dy).mul_(scale)).add_(in.y), dweight);
          })};
});

}  // namespace
}  // namespace loden::bench

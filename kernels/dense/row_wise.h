#pragma once

// Operators on floats that work along one axis, by default the last. A ragged input gives a ragged
// result with its LoD. Half types are computed in float32. `dy` is the gradient of the result `y`.

#include <cstdint>
#include <optional>
#include <tuple>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

// No finite input overflows. A row with a NaN, with infinity or with only minus infinity gives NaN.
template <DenseOrRagged T>
T Softmax(const Context& ctx, const T& x, int64_t axis = -1, Out out = {}) {
  return CallOperator<"softmax", T>(ctx, x, axis, out);
}
template <DenseOrRagged T>
T LogSoftmax(const Context& ctx, const T& x, int64_t axis = -1, Out out = {}) {
  return CallOperator<"log_softmax", T>(ctx, x, axis, out);
}
template <DenseOrRagged T>
T SoftmaxGrad(const Context& ctx, const T& dy, const T& y, int64_t axis = -1, Out out = {}) {
  return CallOperator<"softmax_grad", T>(ctx, dy, y, axis, out);
}
template <DenseOrRagged T>
T LogSoftmaxGrad(const Context& ctx, const T& dy, const T& y, int64_t axis = -1, Out out = {}) {
  return CallOperator<"log_softmax_grad", T>(ctx, dy, y, axis, out);
}

// (x - mean) / sqrt(variance + epsilon) * weight + bias, where those two have one axis.
inline constexpr double kDefaultLayerNormEpsilon = 1e-5;
template <DenseOrRagged T>
T LayerNorm(const Context& ctx, const T& x, const std::optional<DenseTensor>& weight = {},
            const std::optional<DenseTensor>& bias = {}, double epsilon = kDefaultLayerNormEpsilon,
            Out out = {}) {
  return CallOperator<"layer_norm", T>(ctx, x, weight, bias, epsilon, out);
}

// The gradients of x, the weight and the bias.
template <DenseOrRagged T>
std::tuple<T, DenseTensor, DenseTensor> LayerNormGrad(const Context& ctx, const T& dy, const T& x,
                                                      const std::optional<DenseTensor>& weight = {},
                                                      double epsilon = kDefaultLayerNormEpsilon,
                                                      Out dx = {}, Out dweight = {},
                                                      Out dbias = {}) {
  return CallOperator<"layer_norm_grad", std::tuple<T, DenseTensor, DenseTensor>>(
      ctx, dy, x, weight, epsilon, dx, dweight, dbias);
}

// x / max(norm, epsilon). Squares that float32 cannot hold are summed in float64, so they overflow
// only for float64 values past 1e154.
inline constexpr double kDefaultNormEpsilon = 1e-12;
template <DenseOrRagged T>
T L2Normalize(const Context& ctx, const T& x, double epsilon = kDefaultNormEpsilon, Out out = {}) {
  return CallOperator<"l2_normalize", T>(ctx, x, epsilon, out);
}

// A loss for each row of logits: minus its log-softmax at its label, or 0 if that is
// `ignored_label`. Labels are int32 or int64, and checked as Gather's indices are.
template <DenseOrRagged T, DenseOrRagged Labels>
RaggedIfAny<T, Labels> CrossEntropy(const Context& ctx, const T& logits, const Labels& labels,
                                    std::optional<int64_t> ignored_label = {}, Out out = {}) {
  return CallOperator<"cross_entropy", RaggedIfAny<T, Labels>>(ctx, logits, labels, ignored_label,
                                                               out);
}

// The gradient of the logits. `dloss` broadcasts to the labels' shape.
template <DenseOrRagged Loss, DenseOrRagged T, DenseOrRagged Labels>
RaggedIfAny<Loss, T, Labels> CrossEntropyGrad(const Context& ctx, const Loss& dloss,
                                              const T& logits, const Labels& labels,
                                              std::optional<int64_t> ignored_label = {},
                                              Out out = {}) {
  return CallOperator<"cross_entropy_grad", RaggedIfAny<Loss, T, Labels>>(
      ctx, dloss, logits, labels, ignored_label, out);
}

}  // namespace loden

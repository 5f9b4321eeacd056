#pragma once

// Matrix products of floats. Half types accumulate in float32. A transposed view costs no copy.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

// [..., m, k] times [..., k, n], by NumPy's rules: the leading axes broadcast, and a vector is a
// row on the left or a column on the right. The flags swap an operand's last two axes first.
inline DenseTensor MatMul(const Context& ctx, const DenseTensor& a, const DenseTensor& b,
                          bool transpose_a = false, bool transpose_b = false, Out out = {}) {
  return CallOperator<"matmul">(ctx, a, b, transpose_a, transpose_b, out);
}

enum class Activation : uint8_t { kNone, kRelu, kGelu, kSilu, kSigmoid, kTanh };

constexpr std::array<std::string_view, 6> EnumNames(Activation /*any*/) {
  return {"none", "relu", "gelu", "silu", "sigmoid", "tanh"};
}

// activation(x weight + bias) in one pass, for x [..., k], weight [k, n] and bias [n].
template <DenseOrRagged T>
T Linear(const Context& ctx, const T& x, const DenseTensor& weight,
         const std::optional<DenseTensor>& bias = {}, Activation activation = Activation::kNone,
         Out out = {}) {
  return CallOperator<"linear", T>(ctx, x, weight, bias, activation, out);
}

}  // namespace loden

#pragma once

// Operators that compute within each sequence.

#include <array>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <vector>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

// For each row, as int64: its position in its sequence, and its sequence's number.
inline LoDTensor RowPositions(const Context& ctx, const LoD& lod) {
  return CallOperator<"row_positions", LoDTensor>(ctx, lod);
}
inline LoDTensor RowSequences(const Context& ctx, const LoD& lod) {
  return CallOperator<"row_sequences", LoDTensor>(ctx, lod);
}

// Softmax down each column of each sequence.
inline LoDTensor SequenceSoftmax(const Context& ctx, const LoDTensor& x) {
  return CallOperator<"sequence_softmax", LoDTensor>(ctx, x);
}
inline LoDTensor SequenceSoftmaxGrad(const Context& ctx, const LoDTensor& dy, const LoDTensor& y) {
  return CallOperator<"sequence_softmax_grad", LoDTensor>(ctx, dy, y);
}

enum class Arithmetic : uint8_t { kAdd, kSub, kMul, kDiv };

constexpr std::array<std::string_view, 4> EnumNames(Arithmetic /*any*/) {
  return {"add", "sub", "mul", "div"};
}

// Each row of `x` plus, minus, times or over its sequence's row of `rows`.
inline LoDTensor SequenceArithmetic(const Context& ctx, const LoDTensor& x, Arithmetic operation,
                                    const DenseTensor& rows) {
  return CallOperator<"sequence_arithmetic", LoDTensor>(ctx, x, operation, rows);
}
// The gradients of `x` and of `rows`. For kAdd and kSub the first is `dy` itself.
inline std::tuple<LoDTensor, DenseTensor> SequenceArithmeticGrad(const Context& ctx,
                                                                 const LoDTensor& dy,
                                                                 const LoDTensor& x,
                                                                 Arithmetic operation,
                                                                 const DenseTensor& rows) {
  return CallOperator<"sequence_arithmetic_grad", std::tuple<LoDTensor, DenseTensor>>(
      ctx, dy, x, operation, rows);
}

// The `k` largest or smallest elements down each column of each sequence, in TopK's order, and
// their int64 positions in it. A sequence with fewer rows keeps its length.
inline std::tuple<LoDTensor, LoDTensor> SequenceTopK(const Context& ctx, const LoDTensor& x,
                                                     int64_t k, bool largest = true) {
  return CallOperator<"sequence_top_k", std::tuple<LoDTensor, LoDTensor>>(ctx, x, k, largest);
}
// The gradient of an input that had this LoD.
inline LoDTensor SequenceTopKGrad(const Context& ctx, const LoDTensor& dy,
                                  const LoDTensor& positions, const LoD& lod) {
  return CallOperator<"sequence_top_k_grad", LoDTensor>(ctx, dy, positions, lod);
}

// Without the listed tokens, of int32 or int64 and one a row. Emptied sequences stay. The result's
// size depends on the data, so the host waits for it.
inline LoDTensor SequenceErase(const Context& ctx, const LoDTensor& x,
                               const std::vector<int64_t>& tokens) {
  return CallOperator<"sequence_erase", LoDTensor>(ctx, x, tokens);
}

}  // namespace loden

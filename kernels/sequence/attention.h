#pragma once

#include <optional>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

// softmax(scale query key^T) value, for each head within each sequence. The tensors are floats of
// shape [rows, heads, width] with equal LoDs. `value` may have a width of its own, which the result
// takes. If `causal`, a row sees only itself and the rows before it. `scale` defaults to
// 1 / sqrt(width). Memory grows with the rows, never with the square of a length.
inline LoDTensor SequenceAttention(const Context& ctx, const LoDTensor& query, const LoDTensor& key,
                                   const LoDTensor& value, bool causal = false,
                                   std::optional<double> scale = {}) {
  return CallOperator<"sequence_attention", LoDTensor>(ctx, query, key, value, causal, scale);
}

}  // namespace loden

#pragma once

// Operators on a window that slides down each sequence. The window of the row at position t is the
// `length` rows from position t + `start` on, and never reaches into another sequence.

#include <cstdint>
#include <tuple>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

// Each row's window, as [rows, length, ...], with `pad_value` outside the sequence. Any dtype.
inline LoDTensor SequenceEnumerate(const Context& ctx, const LoDTensor& x, int64_t length,
                                   double pad_value = 0, int64_t start = 0) {
  return CallOperator<"sequence_enumerate", LoDTensor>(ctx, x, length, pad_value, start);
}
// For floats.
inline LoDTensor SequenceEnumerateGrad(const Context& ctx, const LoDTensor& dy, int64_t start = 0) {
  return CallOperator<"sequence_enumerate_grad", LoDTensor>(ctx, dy, start);
}

// Each row's window, with zeros outside the sequence and laid end to end, times `filter`. For rows
// of `width` floats the filter is [length * width, n], and the result [rows, n].
inline LoDTensor SequenceConv(const Context& ctx, const LoDTensor& x, const DenseTensor& filter,
                              int64_t start, int64_t length) {
  return CallOperator<"sequence_conv", LoDTensor>(ctx, x, filter, start, length);
}
// The gradients of `x` and of `filter`.
inline std::tuple<LoDTensor, DenseTensor> SequenceConvGrad(const Context& ctx,
                                                           const DenseTensor& dy,
                                                           const LoDTensor& x,
                                                           const DenseTensor& filter, int64_t start,
                                                           int64_t length) {
  return CallOperator<"sequence_conv_grad", std::tuple<LoDTensor, DenseTensor>>(ctx, dy, x, filter,
                                                                                start, length);
}

}  // namespace loden

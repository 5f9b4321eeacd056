#pragma once

// Between ragged tensors and the two layouts that dense code wants: padded, and packed by time
// step. These move elements of any dtype, and take their lengths from a LoD's last level, so the
// host never waits.

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

struct Padding {
  std::optional<int64_t> length = {};  // The longest sequence's by default; less is an error.
  double value = 0;
  std::optional<DenseTensor> row = {};  // In place of `value`. It is broadcast to a row's shape.
  bool time_major = false;              // [length, sequences, ...]
};

// To [sequences, length, ...]. The lengths stay in `x.lod()`, which is what SequenceUnpad takes.
inline DenseTensor SequencePad(const Context& ctx, const LoDTensor& x,
                               const Padding& padding = {}) {
  return CallOperator<"sequence_pad">(ctx, x, padding.length, padding.value, padding.row,
                                      padding.time_major);
}
// The gradient of an input that had this LoD. The padding is a constant.
inline LoDTensor SequencePadGrad(const Context& ctx, const DenseTensor& dy, const LoD& lod,
                                 bool time_major = false) {
  return CallOperator<"sequence_pad_grad", LoDTensor>(ctx, dy, lod, time_major);
}

// The first rows of each padded sequence, as many as `lod` says.
inline LoDTensor SequenceUnpad(const Context& ctx, const DenseTensor& padded, const LoD& lod,
                               bool time_major = false) {
  return CallOperator<"sequence_unpad", LoDTensor>(ctx, padded, lod, time_major);
}
// The gradient of an input that was padded to `length`.
inline DenseTensor SequenceUnpadGrad(const Context& ctx, const LoDTensor& dy, int64_t length,
                                     bool time_major = false) {
  return CallOperator<"sequence_unpad_grad">(ctx, dy, length, time_major);
}

// Each sequence's length, as int64.
inline DenseTensor SequenceLengths(const Context& ctx, const LoD& lod) {
  return CallOperator<"sequence_lengths">(ctx, lod);
}

// [sequences, length]: 1 where the position is less than the sequence's length, and 0 elsewhere.
// `length` is the longest sequence's by default, and may be less.
inline DenseTensor SequenceMask(const Context& ctx, const LoD& lod,
                                std::optional<int64_t> length = {},
                                DataType dtype = DataType::kBool) {
  return CallOperator<"sequence_mask">(ctx, lod, length, dtype);
}
// The same for int32 or int64 lengths of any shape, to which it adds an axis.
inline DenseTensor LengthMask(const Context& ctx, const DenseTensor& lengths, int64_t length,
                              DataType dtype = DataType::kBool) {
  return CallOperator<"length_mask">(ctx, lengths, length, dtype);
}

// Batches for an RNN, with no padding. Sequence t of the first result holds row t of each sequence
// that has one, longest sequence first and equals in their order. The second result is that order.
inline std::tuple<LoDTensor, std::vector<int64_t>> ToTimeMajor(const Context& ctx,
                                                               const LoDTensor& x) {
  return CallOperator<"to_time_major", std::tuple<LoDTensor, std::vector<int64_t>>>(ctx, x);
}
// The gradient of an input that had this LoD.
inline LoDTensor ToTimeMajorGrad(const Context& ctx, const DenseTensor& dy, const LoD& lod) {
  return CallOperator<"to_time_major_grad", LoDTensor>(ctx, dy, lod);
}

// Undoes ToTimeMajor of a tensor that had this LoD. The rows may have another shape by now.
inline LoDTensor FromTimeMajor(const Context& ctx, const DenseTensor& steps, const LoD& lod) {
  return CallOperator<"from_time_major", LoDTensor>(ctx, steps, lod);
}
inline DenseTensor FromTimeMajorGrad(const Context& ctx, const LoDTensor& dy) {
  return CallOperator<"from_time_major_grad">(ctx, dy);
}

}  // namespace loden

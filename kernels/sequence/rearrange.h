#pragma once

// Operators that move the rows of ragged tensors. They take any dtype, but a gradient that adds
// rows takes floats. Unless they say otherwise they act on a LoD's last level, and keep the levels
// above. All that decides a result's size is on the host, which never waits.
//
// A gradient's `lod` is the one that `x` had.

#include <cstdint>
#include <vector>

#include "loden/framework/operators/typed_operator.h"

namespace loden {

// Repeats sequence i of `x` as many times as sequence i of the reference's `level` is long. If the
// LoD of `x` has no levels it repeats rows, and the result's has none either.
inline LoDTensor SequenceExpand(const Context& ctx, const LoDTensor& x, const LoD& reference,
                                int64_t level = -1) {
  return CallOperator<"sequence_expand", LoDTensor>(ctx, x, reference, level);
}
inline LoDTensor SequenceExpandGrad(const Context& ctx, const DenseTensor& dy, const LoD& lod,
                                    const LoD& reference, int64_t level = -1) {
  return CallOperator<"sequence_expand_grad", LoDTensor>(ctx, dy, lod, reference, level);
}

// Repeats row i of `x` to fill sequence i of `reference`, which is the result's LoD.
inline LoDTensor SequenceExpandAs(const Context& ctx, const DenseTensor& x, const LoD& reference) {
  return CallOperator<"sequence_expand_as", LoDTensor>(ctx, x, reference);
}
inline DenseTensor SequenceExpandAsGrad(const Context& ctx, const LoDTensor& dy) {
  return CallOperator<"sequence_expand_as_grad">(ctx, dy);
}

// Joins sequence i of every input. The inputs agree in dtype, row shape and the levels above.
inline LoDTensor SequenceConcat(const Context& ctx, const std::vector<LoDTensor>& inputs) {
  return CallOperator<"sequence_concat", LoDTensor>(ctx, inputs);
}
// The gradient of each input. It reads only their LoDs.
inline std::vector<LoDTensor> SequenceConcatGrad(const Context& ctx, const DenseTensor& dy,
                                                 const std::vector<LoDTensor>& inputs) {
  return CallOperator<"sequence_concat_grad", std::vector<LoDTensor>>(ctx, dy, inputs);
}

// Reverses the rows of each sequence.
inline LoDTensor SequenceReverse(const Context& ctx, const LoDTensor& x) {
  return CallOperator<"sequence_reverse", LoDTensor>(ctx, x);
}
inline LoDTensor SequenceReverseGrad(const Context& ctx, const LoDTensor& dy) {
  return CallOperator<"sequence_reverse_grad", LoDTensor>(ctx, dy);
}

// Of each sequence i, the `lengths[i]` rows from position `offsets[i]` on.
inline LoDTensor SequenceSlice(const Context& ctx, const LoDTensor& x,
                               const std::vector<int64_t>& offsets,
                               const std::vector<int64_t>& lengths) {
  return CallOperator<"sequence_slice", LoDTensor>(ctx, x, offsets, lengths);
}
inline LoDTensor SequenceSliceGrad(const Context& ctx, const LoDTensor& dy, const LoD& lod,
                                   const std::vector<int64_t>& offsets) {
  return CallOperator<"sequence_slice_grad", LoDTensor>(ctx, dy, lod, offsets);
}

// The same elements in rows of `width`, of which each sequence must make a whole number. The result
// is a view if `x` is contiguous.
inline LoDTensor SequenceReshape(const Context& ctx, const LoDTensor& x, int64_t width) {
  return CallOperator<"sequence_reshape", LoDTensor>(ctx, x, width);
}
// It reads only the shape and the LoD of `x`.
inline LoDTensor SequenceReshapeGrad(const Context& ctx, const DenseTensor& dy,
                                     const LoDTensor& x) {
  return CallOperator<"sequence_reshape_grad", LoDTensor>(ctx, dy, x);
}

// The sequences of `level` that `indices` name, in that order and with all that they hold. An index
// may repeat. The levels above are dropped, since they no longer group anything.
inline LoDTensor SequencePick(const Context& ctx, const LoDTensor& x,
                              const std::vector<int64_t>& indices, int64_t level = 0) {
  return CallOperator<"sequence_pick", LoDTensor>(ctx, x, indices, level);
}
inline LoDTensor SequencePickGrad(const Context& ctx, const DenseTensor& dy, const LoD& lod,
                                  const std::vector<int64_t>& indices, int64_t level = 0) {
  return CallOperator<"sequence_pick_grad", LoDTensor>(ctx, dy, lod, indices, level);
}

// One batch after another. They agree in dtype, row shape and depth.
inline LoDTensor MergeBatches(const Context& ctx, const std::vector<LoDTensor>& batches) {
  return CallOperator<"merge_batches", LoDTensor>(ctx, batches);
}
inline LoDTensor AppendBatch(const Context& ctx, const LoDTensor& batch, const LoDTensor& more) {
  return MergeBatches(ctx, {batch, more});
}
// The gradient of each batch, as a view of `dy`. It reads only their shapes and LoDs.
inline std::vector<LoDTensor> MergeBatchesGrad(const Context& ctx, const DenseTensor& dy,
                                               const std::vector<LoDTensor>& batches) {
  return CallOperator<"merge_batches_grad", std::vector<LoDTensor>>(ctx, dy, batches);
}

}  // namespace loden

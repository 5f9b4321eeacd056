#pragma once

#include <cstdint>

#include "loden/core/function_ref.h"
#include "loden/framework/lod.h"
#include "loden/framework/operators/out.h"

namespace loden {

// Some consecutive sequences of a batch.
class Stretch {
 public:
  Stretch(const LoD& lod, int64_t first_sequence, int64_t first_row)
      : lod_(lod), first_sequence_(first_sequence), first_row_(first_row) {}

  const LoD& lod() const { return lod_; }
  // Its part of a tensor that has a row for each row of the batch, or for each sequence.
  DenseTensor Rows(const DenseTensor& tensor) const {
    return tensor.Slice(0, first_row_, first_row_ + lod_.row_count());
  }
  DenseTensor Sequences(const DenseTensor& tensor) const {
    return tensor.Slice(0, first_sequence_, first_sequence_ + lod_.sequence_count());
  }

 private:
  const LoD& lod_;
  int64_t first_sequence_;
  int64_t first_row_;
};

// What a row of a result belongs to.
enum class RowFor : uint8_t { kEachRow, kEachSequence };

// Fuses several steps on a ragged batch whose rows have `width` elements. `steps` computes a
// stretch's part of the result into its Out, and returns it. The CPU cuts a large batch into
// stretches, so that the steps' temporaries stay small and in the cache, and may run several at
// once; a long sequence has a stretch, and all the threads, to itself. A device takes the batch
// whole.
DenseTensor InStretches(const Context& ctx, const LoD& lod, int64_t width, RowFor rows,
                        const Shape& shape, DataType dtype,
                        FunctionRef<DenseTensor(const Stretch&, Out)> steps);

}  // namespace loden

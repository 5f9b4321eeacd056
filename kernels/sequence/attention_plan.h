#pragma once

// A call of SequenceAttention, as both formulations see it once the arguments are checked.

#include <cstdint>

#include "loden/core/data_type.h"
#include "loden/framework/context.h"
#include "loden/framework/patterns/segments.h"
#include "loden/kernels/dense/strided_matrix.h"

namespace loden::internal {

// [rows, heads, width], with a contiguous last axis.
template <typename T>
struct Heads {
  LODEN_HOST_DEVICE StridedMatrix<T> operator[](int64_t head) const {
    return {data + head * head_stride, row_stride};
  }

  T* data;
  int64_t row_stride;
  int64_t head_stride;
};

// The rows [first, last).
struct RowRange {
  LODEN_HOST_DEVICE int64_t size() const { return last - first; }

  int64_t first;
  int64_t last;
};

template <typename T>
struct AttentionPlan {
  LODEN_HOST_DEVICE int64_t SequenceOf(int64_t row) const {
    return sequences.FirstReaching(row + 1, 0) - 1;
  }
  // The keys that a row of that sequence sees.
  LODEN_HOST_DEVICE RowRange KeysOf(int64_t row, int64_t sequence) const {
    return {sequences.begin(sequence), causal ? row + 1 : sequences.end(sequence)};
  }

  Heads<const T> query;
  Heads<const T> key;
  Heads<const T> value;
  Heads<T> out;
  Segments sequences;
  int64_t rows;
  int64_t heads;
  int64_t width;
  int64_t value_width;
  ComputeType<T> scale;
  bool causal;
};

// For an output that is not empty.
template <typename T>
void AttendOnCpu(const Context& ctx, const AttentionPlan<T>& plan);

}  // namespace loden::internal

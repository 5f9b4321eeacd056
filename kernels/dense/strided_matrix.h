#pragma once

#include <cstdint>

#include "loden/core/macros.h"

namespace loden::internal {

// [m, k] times [k, n].
struct ProductSize {
  int64_t m;
  int64_t n;
  int64_t k;
};

// A matrix without its extents. Strides count elements.
template <typename T>
struct StridedMatrix {
  LODEN_HOST_DEVICE T* At(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  // The part that starts at that element.
  StridedMatrix From(int64_t row, int64_t column) const {
    return {At(row, column), row_stride, column_stride};
  }
  StridedMatrix Transposed() const { return {data, column_stride, row_stride}; }
  StridedMatrix<const T> ReadOnly() const { return {data, row_stride, column_stride}; }

  T* data;
  int64_t row_stride;
  int64_t column_stride = 1;
};

}  // namespace loden::internal

#pragma once

#include <cstdint>

#include "loden/framework/patterns/device/divider.h"
#include "loden/framework/patterns/plan.h"

namespace loden::device {

// Where each operand has one element.
template <int kOperands>
struct Spot {
  int64_t offsets[kOperands] = {};
  int64_t row = 0;  // Along the row axis.
};

// As much of a Plan as a thread needs.
template <int kOperands>
struct Axes {
  explicit Axes(const internal::Plan& plan) : row_axis(plan.row_axis()), width(plan.width()) {
    for (int axis = 1; axis <= row_axis; ++axis) extents[axis] = Divider(plan.extents[axis]);
    for (int i = 0; i < kOperands; ++i) {
      const internal::Plan::Operand& operand = plan.operands[i];
      data[i] = operand.data;
      row_strides[i] = operand.strides[row_axis];
      column_strides[i] = operand.strides[plan.column_axis()];
      for (int axis = 0; axis < row_axis; ++axis) outer_strides[axis][i] = operand.strides[axis];
    }
  }

  // Rows are counted over all the axes but the last.
  LODEN_HOST_DEVICE Spot<kOperands> Find(int64_t row, int64_t column) const {
    Spot<kOperands> spot;
    spot.row = row;
    if (row_axis > 0) {
      Divider::Parts parts = extents[row_axis].Split(row);
      spot.row = parts.remainder;
      for (int axis = row_axis - 1; axis >= 0; --axis) {
        parts = axis == 0 ? Divider::Parts{0, parts.quotient} : extents[axis].Split(parts.quotient);
        LODEN_UNROLL
        for (int i = 0; i < kOperands; ++i)
          spot.offsets[i] += parts.remainder * outer_strides[axis][i];
      }
    }
    LODEN_UNROLL
    for (int i = 0; i < kOperands; ++i)
      spot.offsets[i] += spot.row * row_strides[i] + column * column_strides[i];
    return spot;
  }

  template <typename T>
  LODEN_HOST_DEVICE T* At(const Spot<kOperands>& spot, int operand) const {
    return static_cast<T*>(data[operand]) + spot.offsets[operand];
  }

  int row_axis;
  int64_t width;
  void* data[kOperands];
  int64_t row_strides[kOperands];
  int64_t column_strides[kOperands];
  Divider extents[kMaxRank] = {};
  int64_t outer_strides[kMaxRank - 1][kOperands] = {};
};

}  // namespace loden::device

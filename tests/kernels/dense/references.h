#pragma once

// What the references of the dense operators share.

#include <algorithm>
#include <cmath>

#include "loden/loden.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {

inline const std::vector<DataType> kFloats(kFloatTypes.begin(), kFloatTypes.end());
inline const std::vector<DataType> kIntegers = {
    DataType::kInt8,  DataType::kInt16,  DataType::kInt32,  DataType::kInt64,
    DataType::kUInt8, DataType::kUInt16, DataType::kUInt32, DataType::kUInt64};

// Enough for dtypes that share their loops with those that get every shape.
inline std::vector<Shape> FewShapes() { return {{1}, {3, 5}, {2, 3, 67}}; }

// For work along the first two axes.
inline std::vector<Shape> DeepShapes() {
  return {{1, 1}, {5, 1}, {3, 17}, {67, 3}, {2, 9, 33}, {3, 2, 1, 4}, {2100, 2}, {521, 129}};
}

// Axis i of the result is `axes[i]` of `x`.
inline Array Permuted(const Array& x, const Dims& axes) {
  Dims extents;
  Dims strides;
  for (const int64_t axis : axes) {
    extents.push_back(x.shape[x.shape.Axis(axis)]);
    strides.push_back(x.shape.Product(x.shape.Axis(axis) + 1, x.shape.rank()));
  }
  Array result{extents};
  for (const int64_t offset : OffsetsOf(extents, strides))
    result.values.push_back(x.values[offset]);
  return result;
}

inline Array WithAxisMoved(const Array& x, int64_t from, int64_t to) {
  Dims axes;
  for (int axis = 0; axis < x.shape.rank(); ++axis) axes.push_back(axis);
  const int moved = x.shape.Axis(from);
  return Permuted(x, axes.Without(moved).With(x.shape.Axis(to), moved));
}

// A formula of rows, applied along another axis.
inline Arrays Along(int64_t axis, const Formula& by_row, Arrays inputs) {
  for (Array& input : inputs) input = WithAxisMoved(input, axis, -1);
  Arrays results = by_row(inputs);
  for (Array& result : results) {
    if (result.shape.rank() == inputs[0].shape.rank()) result = WithAxisMoved(result, -1, axis);
  }
  return results;
}

inline double Total(const Doubles& x) {
  long double total = 0;  // NOLINT(google-runtime-float): finer than what it judges.
  for (const double value : x) total += value;
  return static_cast<double>(total);
}

inline double LargerOrNan(double a, double b) { return a > b || std::isnan(a) ? a : b; }
inline double SmallerOrNan(double a, double b) { return a < b || std::isnan(a) ? a : b; }

}  // namespace loden::test

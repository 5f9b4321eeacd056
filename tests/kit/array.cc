#include "loden/tests/kit/array.h"

#include <algorithm>

namespace loden::test {

int64_t Array::Position(const Dims& index) const {
  bool inside = index.size() == shape.rank();
  int64_t position = 0;
  for (int axis = 0; inside && axis < shape.rank(); ++axis) {
    inside = 0 <= index[axis] && index[axis] < shape[axis];
    if (inside) position = position * shape[axis] + index[axis];
  }
  LODEN_REQUIRE(inside, kOutOfRange, "an array of shape ", shape, " has no index ", index);
  return position;
}

Dims Array::IndexAt(int64_t position) const {
  LODEN_REQUIRE(0 <= position && position < shape.numel(), kOutOfRange, "an array of shape ", shape,
                " has no position ", position);
  Dims index = shape.dims();
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

Array Array::BroadcastTo(const Shape& to) const {
  if (shape == to) return {shape, values};
  LODEN_REQUIRE(BroadcastShapes(shape, to) == to, kInvalidArgument, "shape ", shape,
                " does not broadcast to ", to);
  Dims strides;
  strides.resize(to.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1)
      strides[axis + to.rank() - shape.rank()] = shape.Product(axis + 1, shape.rank());
  }
  Array result = Zeros(to);
  std::ranges::transform(OffsetsOf(to, strides), result.values.begin(),
                         [&](int64_t offset) { return values[offset]; });
  return result;
}

std::vector<int64_t> OffsetsOf(const Shape& shape, const Dims& strides, int64_t offset) {
  std::vector<int64_t> offsets(shape.numel(), offset);
  int64_t known = 1;
  for (int axis = shape.rank() - 1; axis >= 0 && !offsets.empty(); --axis) {
    const int64_t step = strides[axis];
    const int64_t end = known * shape[axis];
    for (int64_t i = known; i < end; ++i) offsets[i] = offsets[i - known] + step;
    known = end;
  }
  return offsets;
}

}  // namespace loden::test

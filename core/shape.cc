#include "loden/core/shape.h"

#include <algorithm>
#include <ostream>

namespace loden {

Dims Dims::Without(int position) const {
  Dims result;
  for (int i = 0; i < size_; ++i) {
    if (i != position) result.push_back(values_[i]);
  }
  return result;
}

Dims Dims::With(int position, int64_t value) const {
  Dims result = *this;
  result.push_back(value);
  std::rotate(result.values_ + position, result.values_ + size_, result.values_ + size_ + 1);
  return result;
}

void Shape::Grow(int axis, int64_t extent) {
  Dims extents = dims_;
  extents[axis] = extent;
  *this = Shape(extents);
}

void Shape::ThrowBadExtents() const {
  LODEN_REQUIRE(std::ranges::min(dims_) >= 0, kInvalidArgument, "shape ", dims_,
                " has a negative extent");
  Throw(ErrorCode::kOutOfRange, "shape ", dims_, " overflows a 64-bit element count");
}

void Shape::ThrowBadAxis(int64_t axis) const {
  Throw(ErrorCode::kOutOfRange, "axis ", axis, " is out of range for shape ", dims_);
}

Shape BroadcastShapes(const Shape& a, const Shape& b) {
  const bool a_is_longer = a.rank() >= b.rank();
  Dims extents = (a_is_longer ? a : b).dims();
  int axis = std::abs(a.rank() - b.rank());
  for (const int64_t extent : a_is_longer ? b : a) {
    if (extents[axis] == 1) extents[axis] = extent;
    LODEN_REQUIRE(extent == 1 || extent == extents[axis], kInvalidArgument, "shapes ", a, " and ",
                  b, " do not broadcast");
    ++axis;
  }
  return extents;
}

Shape BroadcastShapes(std::initializer_list<Shape> shapes) {
  Shape common;
  for (const Shape& shape : shapes) common = BroadcastShapes(common, shape);
  return common;
}

std::ostream& operator<<(std::ostream& out, const Dims& dims) {
  return out << '[' << StrJoin(dims) << ']';
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << shape.dims(); }

}  // namespace loden

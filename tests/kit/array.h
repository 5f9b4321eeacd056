#pragma once

#include <cstdint>
#include <vector>

#include "loden/core/shape.h"

namespace loden::test {

using Doubles = std::vector<double>;

// What references compute with: doubles in row-major order.
struct Array {
  static Array Zeros(const Shape& shape) { return {shape, Doubles(shape.numel())}; }

  // These check the index: `x(i, j)`.
  double& operator[](const Dims& index) { return values[Position(index)]; }
  double operator[](const Dims& index) const { return values[Position(index)]; }
  double& operator()(auto... index) { return (*this)[Dims{index...}]; }
  double operator()(auto... index) const { return (*this)[Dims{index...}]; }

  // Between an index and a position in `values`.
  int64_t Position(const Dims& index) const;
  Dims IndexAt(int64_t position) const;

  Array BroadcastTo(const Shape& to) const;

  Shape shape;
  Doubles values = {};
  // Optional in a result: the size of the terms that went into each element.
  Doubles scales = {};
};

using Arrays = std::vector<Array>;

// Where each element of a strided layout is, in row-major order.
std::vector<int64_t> OffsetsOf(const Shape& shape, const Dims& strides, int64_t offset = 0);

}  // namespace loden::test

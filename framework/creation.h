#pragma once

// Ways to make a tensor, and to get its values back.

#include <algorithm>
#include <ranges>
#include <vector>

#include "loden/framework/copy.h"
#include "loden/framework/dense_tensor.h"

namespace loden {

// Uninitialised.
inline DenseTensor Empty(const Context& ctx, const Shape& shape,
                         DataType dtype = DataType::kFloat32) {
  return {ctx, shape, dtype};
}

DenseTensor Zeros(const Context& ctx, const Shape& shape, DataType dtype = DataType::kFloat32);

// A copy of the values, on the CPU and in row-major order.
template <Element T>
DenseTensor FromVector(const std::vector<T>& values, const Shape& shape) {
  LODEN_REQUIRE(std::cmp_equal(values.size(), shape.numel()), kInvalidArgument, values.size(),
                " values do not fill shape ", shape);
  DenseTensor tensor = Empty(Context(), shape, kDataTypeOf<T>);
  std::ranges::copy(values, tensor.HostWrite<T>().begin());
  return tensor;
}

template <Element T>
DenseTensor FromVector(const std::vector<T>& values) {
  return FromVector(values, {std::ssize(values)});
}

// The values in row-major order, from any place and layout. Blocks until they are ready.
template <Element T>
std::vector<T> ToVector(const DenseTensor& tensor) {
  tensor.RequireDataType(kDataTypeOf<T>);
  const Context cpu;
  const DenseTensor on_host = Contiguous(cpu, To(cpu, tensor));
  const std::span<const T> values = on_host.HostRead<T>();
  return {values.begin(), values.end()};
}

}  // namespace loden

#include "loden/tests/kit/tensors.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "loden/framework/patterns/convert.h"
#include "loden/tests/kit/compare.h"

namespace loden::test {

std::vector<DataType> RealDataTypes() {
  return
      []<typename... Ts>(TypeList<Ts...>) { return std::vector{kDataTypeOf<Ts>...}; }(RealTypes());
}

DenseTensor TensorOf(const Context& ctx, const Doubles& values, const Shape& shape,
                     DataType dtype) {
  LODEN_REQUIRE(std::ssize(values) == shape.numel(), kInvalidArgument, values.size(),
                " values do not fill shape ", shape);
  const DenseTensor tensor = Empty(Context(), shape, dtype);
  VisitDataType(dtype, [&]<typename T>(TypeTag<T>) {
    std::ranges::transform(values, tensor.HostWrite<T>().begin(), Convert<T, double>);
  });
  return To(ctx, tensor);
}

DenseTensor TensorOf(const Context& ctx, const Doubles& values, DataType dtype) {
  return TensorOf(ctx, values, {std::ssize(values)}, dtype);
}

Doubles ValuesOf(const DenseTensor& tensor) {
  const Context cpu;
  const DenseTensor packed = Contiguous(cpu, To(cpu, tensor));
  return VisitDataType(tensor.dtype(), [&]<typename T>(TypeTag<T>) {
    const std::span<const T> elements = packed.HostRead<T>();
    Doubles values(elements.size());
    std::ranges::transform(elements, values.begin(), Convert<double, T>);
    return values;
  });
}

Array ArrayOf(const DenseTensor& tensor) { return {tensor.shape(), ValuesOf(tensor)}; }

Doubles Iota(int64_t count) {
  Doubles values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Array RandomArray(const Shape& shape, DataType dtype, double low, double high, uint64_t seed) {
  std::mt19937_64 random(seed);
  const bool whole = !IsFloatingPoint(dtype) && !IsComplex(dtype);
  Doubles values(shape.numel());
  for (double& value : values) {
    value = low + (high - low) * (static_cast<double>(random() >> 11) * 0x1p-53);
    if (whole) value = std::floor(value);
  }
  return ArrayOf(TensorOf(Context(), values, shape, dtype));
}

DenseTensor RandomTensor(const Context& ctx, const Shape& shape, DataType dtype, uint64_t seed) {
  const Array array = IsFloatingPoint(dtype) ? RandomArray(shape, dtype, -2, 2, seed)
                                             : RandomArray(shape, dtype, 0, 50, seed);
  return TensorOf(ctx, array.values, shape, dtype);
}

LoDTensor RandomLoDTensor(const Context& ctx, const LoD& lod, const Shape& row, DataType dtype,
                          uint64_t seed) {
  return {RandomTensor(ctx, row.dims().With(0, lod.row_count()), dtype, seed), lod};
}

DenseTensor Scattered(const Context& ctx, const DenseTensor& tensor) {
  Dims strides;
  int64_t room = 2;
  for (const int64_t extent : tensor.shape()) {
    strides.push_back(room);
    room *= extent;
  }
  DenseTensor scattered(Zeros(ctx, {room}, tensor.dtype()).storage(), tensor.dtype(),
                        tensor.shape(), strides, 1);
  Copy(ctx, scattered, tensor);
  return scattered;
}

testing::AssertionResult IsClose(const DenseTensor& actual, const Expected& expected) {
  return Verdict(Differences(actual, expected, DefaultTolerance(actual.dtype())));
}

testing::AssertionResult Holds(const DenseTensor& actual, const Doubles& expected) {
  return Verdict(Differences(actual, expected, Tolerance()));
}

}  // namespace loden::test

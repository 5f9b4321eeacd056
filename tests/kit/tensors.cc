#include "loden/tests/kit/tensors.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "loden/framework/patterns/convert.h"

namespace loden::test {
namespace {

double Tolerance(DataType dtype, double scale) {
  switch (dtype) {
    case DataType::kFloat64:
      return 1e-12 * scale;
    case DataType::kFloat32:
      return 1e-5 * scale;
    case DataType::kFloat16:
      return 1e-3 * scale + 0x1p-24;  // Its subnormals are no closer together.
    case DataType::kBFloat16:
      return 1e-2 * scale;
    default:
      return 0;
  }
}

testing::AssertionResult Compare(const DenseTensor& tensor, const Doubles& expected,
                                 FunctionRef<double(size_t)> tolerance) {
  const Doubles actual = ValuesOf(tensor);
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " elements, not " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    if (std::isfinite(expected[i]) && std::abs(actual[i] - expected[i]) <= tolerance(i)) continue;
    return testing::AssertionFailure() << StrCat("element ", i, " of ", tensor.dtype(),
                                                 tensor.shape(), " on ", tensor.place(), " is ")
                                       << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace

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

Doubles Iota(int64_t count) {
  Doubles values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

DenseTensor RandomTensor(const Context& ctx, const Shape& shape, DataType dtype, uint64_t seed) {
  std::mt19937_64 random(seed);
  Doubles values(shape.numel());
  for (double& value : values) {
    const double unit = static_cast<double>(random() >> 11) * 0x1p-53;
    value = IsFloatingPoint(dtype) ? 4 * unit - 2 : std::floor(50 * unit);
  }
  return TensorOf(ctx, values, shape, dtype);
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
  if (actual.shape() != expected.shape) {
    return testing::AssertionFailure()
           << StrCat("shape ", actual.shape(), ", not ", expected.shape);
  }
  return Compare(actual, expected.values, [&](size_t i) {
    return Tolerance(actual.dtype(),
                     expected.scales.empty() ? std::abs(expected.values[i]) : expected.scales[i]);
  });
}

testing::AssertionResult Holds(const DenseTensor& actual, const Doubles& expected) {
  return Compare(actual, expected, [](size_t /*index*/) { return 0.0; });
}

}  // namespace loden::test

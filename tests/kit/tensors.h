#pragma once

// Tensors of any dtype to and from plain doubles, so that one reference serves every dtype.

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "loden/framework/creation.h"
#include "loden/tests/kit/array.h"

namespace loden::test {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();

inline constexpr std::array kFloatTypes = {DataType::kFloat16, DataType::kBFloat16,
                                           DataType::kFloat32, DataType::kFloat64};
// All but the complex and 8-bit floating-point ones.
std::vector<DataType> RealDataTypes();

// The values must be in the dtype's range. With no shape, there is one axis.
DenseTensor TensorOf(const Context& ctx, const Doubles& values, const Shape& shape,
                     DataType dtype = DataType::kFloat32);
DenseTensor TensorOf(const Context& ctx, const Doubles& values,
                     DataType dtype = DataType::kFloat32);
// In row-major order.
Doubles ValuesOf(const DenseTensor& tensor);
Array ArrayOf(const DenseTensor& tensor);

// 0, 1, 2 and so on.
Doubles Iota(int64_t count);
// Uniform in [-2, 2) for floats and in [0, 50) for integers, and the same on every machine.
DenseTensor RandomTensor(const Context& ctx, const Shape& shape, DataType dtype, uint64_t seed);
// Uniform in [low, high), and then rounded to the dtype.
Array RandomArray(const Shape& shape, DataType dtype, double low, double high, uint64_t seed);
// With rows of that shape.
LoDTensor RandomLoDTensor(const Context& ctx, const LoD& lod, const Shape& row, DataType dtype,
                          uint64_t seed);

// The same values at the same place, in column-major order with a gap after each element.
DenseTensor Scattered(const Context& ctx, const DenseTensor& tensor);

using Expected = Array;

// Whether `actual` is as close as back ends must be for its dtype. NaN and infinities must match.
testing::AssertionResult IsClose(const DenseTensor& actual, const Expected& expected);
// Compares exactly, except that all NaNs are alike.
testing::AssertionResult Holds(const DenseTensor& actual, const Doubles& expected);

}  // namespace loden::test

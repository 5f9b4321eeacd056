#pragma once

// The one comparison behind every matcher and check.

#include <gtest/gtest.h>

#include <string>

#include "loden/framework/dense_tensor.h"
#include "loden/tests/kit/array.h"

namespace loden::test {

// An element may be off by `relative * scale + absolute`. The scale is the expected value's size,
// unless an Array gives another. NaN matches only NaN, and an infinity only itself.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

// How closely back ends agree on a dtype. Integers are exact.
Tolerance DefaultTolerance(DataType dtype);

// These say what differs, with the first few elements, or nothing if the two match. A complex
// element counts as two, along a last axis of its own.
std::string Differences(const DenseTensor& actual, const Doubles& expected, Tolerance tolerance);
std::string Differences(const DenseTensor& actual, const Array& expected, Tolerance tolerance);
std::string Differences(const DenseTensor& actual, const DenseTensor& expected,
                        Tolerance tolerance);

// Success if there are none.
testing::AssertionResult Verdict(const std::string& differences);

// The fewest digits that tell it from every other double.
std::string Shortest(double value);

}  // namespace loden::test

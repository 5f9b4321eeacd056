#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "loden/tests/kit/compare.h"
#include "loden/tests/kit/formula.h"
#include "loden/tests/kit/layouts.h"
#include "loden/tests/kit/subject.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {

// How one input is made for each case, which is a shape and a dtype.
struct Input {
  // Its values are uniform in [low, high). The default is [-2, 2), or [-50, 50) for integers, as
  // far as the dtype allows.
  std::function<std::pair<double, double>(const Shape&)> range = {};
  // These default to the case's.
  std::function<Shape(const Shape&)> shape = {};
  std::optional<DataType> dtype = {};
};

Input Between(double low, double high);
// One value for each column, as a weight has, or for each row.
Input PerColumn();
Input PerRow();
// For each row, the number of one of its columns.
Input Labels(DataType dtype = DataType::kInt64);

struct Cases {
  // In the order of the reference's parameters. Those left out have the defaults.
  std::vector<Input> inputs = {};
  std::vector<DataType> dtypes = {kFloatTypes.begin(), kFloatTypes.end()};
  std::vector<Shape> shapes = AwkwardShapes();
  // These two leave shapes out. A reference that takes rows implies a rank of at least 1.
  int min_rank = 0;
  bool empty = true;
  // Whether an element-wise operator also takes inputs of different shapes.
  bool broadcasts = true;
  // The outputs' dtypes. By default a floating-point output has the case's, if that is one too.
  std::vector<DataType> output_dtypes = {};
  // In place of each output dtype's own.
  std::optional<Tolerance> tolerance = {};
};

// Runs the operator on seeded random inputs of each shape and dtype, in every layout and with
// repeated elements, and compares its outputs with the reference's. It must also leave its inputs
// alone, and give the same bits with one thread and with three. A failure describes the first case.
//
// Tolerances are relative to the size of the terms, so cancellation needs no care: unless the
// reference gives scales, they are measured by how far it moves when its inputs are nudged.
testing::AssertionResult MatchesReference(const Context& ctx, const Subject& subject,
                                          const Formula& reference, const Cases& cases = {});

// The same for one call, on dense or ragged tensors of the caller's.
testing::AssertionResult MatchesReferenceOn(const Context& ctx, const Subject& subject,
                                            const Formula& reference, const Values& inputs);

}  // namespace loden::test

#pragma once

// gMock matchers for a DenseTensor, a LoDTensor or a Value that holds one, at any place and in any
// layout. A failure shows the index and both values of the first elements that differ.
//
//   EXPECT_THAT(y, TensorEq({1, 2, 3, 4}));                     // In row-major order.
//   EXPECT_THAT(y, TensorEq({1, 2, 3, 4}).WithShape({2, 2}));
//   EXPECT_THAT(y, TensorClose(on_cpu).Within(1e-3));
//   EXPECT_THAT(ragged, TensorEq({1, 2, 3}).WithLengths({{2, 1}}));

#include <gmock/gmock.h>

#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "loden/framework/operators/value.h"
#include "loden/tests/kit/compare.h"

namespace loden::test {

// What a tensor is compared with. Each kind also checks what it knows: an Array and a tensor the
// shape, and a LoDTensor the LoD.
class Contents {
 public:
  // NOLINTBEGIN(google-explicit-constructor): the matchers take any of these.
  Contents(std::initializer_list<double> values) : held_(Doubles(values)) {}
  Contents(const Doubles& values) : held_(values) {}
  Contents(const Array& array) : held_(array) {}
  Contents(const DenseTensor& tensor) : held_(tensor) {}
  Contents(const LoDTensor& tensor) : held_(tensor.values()), lod_(tensor.lod()) {}
  // NOLINTEND(google-explicit-constructor)

 private:
  friend class TensorMatcher;

  std::variant<Doubles, Array, DenseTensor> held_;
  std::optional<LoD> lod_;
};

class TensorMatcher {
 public:
  using is_gtest_matcher = void;  // NOLINT(readability-identifier-naming)

  TensorMatcher(const Contents& expected, bool exact);

  TensorMatcher WithShape(const Shape& shape) const;
  TensorMatcher WithDataType(DataType dtype) const;
  TensorMatcher WithLoD(const LoD& lod) const;
  TensorMatcher WithLengths(std::initializer_list<std::vector<int64_t>> levels) const {
    return WithLoD(LoD::FromLengths(levels));
  }
  // In place of the dtype's own tolerance.
  TensorMatcher Within(double relative, double absolute = 0) const;

  // Throws if the Value is not a tensor.
  bool MatchAndExplain(const Value& actual, std::ostream* out) const;
  void DescribeTo(std::ostream* out) const;
  void DescribeNegationTo(std::ostream* out) const;

 private:
  std::string Mismatch(const Value& actual) const;

  Contents expected_;
  std::optional<Shape> shape_;
  std::optional<DataType> dtype_;
  std::optional<Tolerance> tolerance_;
};

// Equal values, where all NaNs are alike. Against a tensor, the dtype must be equal too.
inline TensorMatcher TensorEq(const Contents& expected) { return {expected, true}; }
// As close as back ends must be for the actual dtype. A tensor to compare with may have another.
inline TensorMatcher TensorClose(const Contents& expected) { return {expected, false}; }

// The elements of a dense or ragged tensor, or of a SelectedRows.
const DenseTensor& ElementsOf(const Value& tensor);

}  // namespace loden::test

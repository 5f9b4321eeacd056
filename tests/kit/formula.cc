#include "loden/tests/kit/formula.h"

#include <algorithm>

namespace loden::test {
namespace {

Shape Joined(const Shape& outer, const Shape& inner) {
  Dims extents = outer.dims();
  for (const int64_t extent : inner) extents.push_back(extent);
  return extents;
}

}  // namespace

void Formula::Put(double result, Array& piece) {
  piece.values.resize(1);
  piece.values[0] = result;
}

void Formula::Put(const Doubles& result, Array& piece) { piece = {{std::ssize(result)}, result}; }

Arrays Formula::operator()(const Arrays& inputs) const {
  LODEN_REQUIRE(std::ssize(inputs) == arity_, kInvalidArgument, "the reference takes ", arity_,
                " inputs, not ", inputs.size());
  Arrays results;
  if (grain_ == Grain::kWhole) {
    step_(inputs, results);
    return results;
  }

  Shape outer;
  Arrays pieces;
  for (const Array& input : inputs) {
    const bool by_row = grain_ == Grain::kRow && input.shape.rank() > 0;
    const Dims& extents = input.shape.dims();
    outer = BroadcastShapes(outer, by_row ? extents.Without(extents.size() - 1) : extents);
    pieces.push_back(Array::Zeros(by_row ? Shape{extents.back()} : Shape()));
  }
  Arrays whole;
  for (int i = 0; i < arity_; ++i)
    whole.push_back(inputs[i].BroadcastTo(Joined(outer, pieces[i].shape)));

  // If there are no pieces, one of zeros still tells the results' shapes.
  Arrays made;
  for (int64_t at = 0; at < std::max<int64_t>(outer.numel(), 1); ++at) {
    for (int i = 0; i < arity_ && at < outer.numel(); ++i) {
      const int64_t size = pieces[i].shape.numel();
      std::copy_n(whole[i].values.begin() + at * size, size, pieces[i].values.begin());
    }
    step_(pieces, made);
    for (size_t i = 0; i < made.size(); ++i) {
      if (at == 0) results.push_back(Array::Zeros(Joined(outer, made[i].shape)));
      const int64_t size = made[i].shape.numel();
      LODEN_REQUIRE(size * outer.numel() == results[i].shape.numel(), kInvalidArgument,
                    "the reference's rows differ in length");
      if (at < outer.numel())
        std::ranges::copy(made[i].values, results[i].values.begin() + at * size);
    }
  }
  return results;
}

}  // namespace loden::test

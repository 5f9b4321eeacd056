#include "loden/tests/kit/gradient.h"

#include <algorithm>
#include <cmath>

#include "loden/tests/kit/matchers.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

bool IsDifferentiable(const Value& value) {
  return (value.kind() == ValueKind::kTensor || value.kind() == ValueKind::kLoDTensor) &&
         IsFloatingPoint(ElementsOf(value).dtype());
}

// A tensor of the same kind with other elements.
Value WithElements(const Value& like, const DenseTensor& elements) {
  if (like.kind() == ValueKind::kLoDTensor) return LoDTensor(elements, like.As<LoDTensor>().lod());
  return elements;
}

Array Densified(const Value& gradient) {
  Array given = ArrayOf(ElementsOf(gradient));
  if (gradient.kind() != ValueKind::kSelectedRows) return given;
  const auto& sparse = gradient.As<SelectedRows>();
  Array dense = Array::Zeros(sparse.shape());
  const int64_t width = given.shape.Product(1, given.shape.rank());
  for (int64_t i = 0; i < given.shape.numel(); ++i)
    dense.values.at(sparse.rows()[i / width] * width + i % width) += given.values[i];
  return dense;
}

// The function whose gradient `backward` gives: the outputs' elements in a weighted sum.
class Loss {
 public:
  Loss(const Context& ctx, const Subject& forward, const Values& inputs)
      : ctx_(ctx), forward_(forward), inputs_(inputs) {
    for (const Value& output : forward(ctx, inputs)) {
      if (!IsDifferentiable(output)) continue;
      const DenseTensor& y = ElementsOf(output);
      const DenseTensor weights = RandomTensor(ctx, y.shape(), y.dtype(), 99 + gradients_.size());
      gradients_.push_back(WithElements(output, weights));
      for (const double weight : ValuesOf(weights)) weights_.push_back(weight);
    }
  }

  const Values& output_gradients() const { return gradients_; }

  double Derivative(size_t input, const Array& x, int64_t position, double step) const {
    const Doubles above = OutputsWith(input, x, position, step);
    const Doubles below = OutputsWith(input, x, position, -step);
    double change = 0;
    for (size_t i = 0; i < weights_.size(); ++i) {
      // An infinity that stays, as for an empty sequence, does not count.
      if (above.at(i) != below.at(i)) change += weights_[i] * (above[i] - below[i]);
    }
    return change / (2 * step);
  }

 private:
  Doubles OutputsWith(size_t input, Array x, int64_t position, double shift) const {
    x.values[position] += shift;
    Values inputs = inputs_;
    inputs[input] =
        WithElements(inputs[input], TensorOf(ctx_, x.values, x.shape, DataType::kFloat64));
    Doubles elements;
    for (const Value& output : forward_(ctx_, inputs)) {
      if (!IsDifferentiable(output)) continue;
      for (const double element : ValuesOf(ElementsOf(output))) elements.push_back(element);
    }
    return elements;
  }

  const Context& ctx_;
  const Subject& forward_;
  const Values& inputs_;
  Values gradients_;
  Doubles weights_;
};

std::string Check(const Loss& loss, size_t index, const Value& input, const Value& gradient,
                  const GradientOptions& options) {
  if (ElementsOf(input).dtype() != DataType::kFloat64)
    return StrCat("differences need float64, not ", ElementsOf(input).dtype());
  if (input.kind() == ValueKind::kLoDTensor && gradient.kind() == ValueKind::kLoDTensor) {
    const LoD& lod = gradient.As<LoDTensor>().lod();
    if (lod != input.As<LoDTensor>().lod())
      return StrCat("the LoD is ", lod, ", not ", input.As<LoDTensor>().lod());
  }
  const Array x = ArrayOf(ElementsOf(input));
  const Array analytic = Densified(gradient);
  if (analytic.shape != x.shape) return StrCat("the shape is ", analytic.shape, ", not ", x.shape);
  Array numeric = analytic;
  const int64_t last = x.shape.numel() - 1;
  const int64_t tries = std::min(x.shape.numel(), std::max<int64_t>(options.max_elements, 2));
  for (int64_t i = 0; i < tries; ++i) {
    const int64_t position = i == 0 ? 0 : i * last / (tries - 1);
    numeric.values[position] = loss.Derivative(index, x, position, options.step);
  }
  for (const double value : numeric.values)
    numeric.scales.push_back(std::max(std::abs(value), 1.0));
  return Differences(TensorOf(Context(), analytic.values, x.shape, DataType::kFloat64), numeric,
                     {options.tolerance});
}

}  // namespace

testing::AssertionResult MatchesNumericGradient(const Context& ctx, const Subject& forward,
                                                const Subject& backward, const Values& inputs,
                                                const GradientOptions& options) {
  const Loss loss(ctx, forward, inputs);
  Values arguments = loss.output_gradients();
  if (arguments.empty()) return Verdict("there is no floating-point output");
  arguments.insert(arguments.end(), inputs.begin(), inputs.end());
  const Values gradients = backward(ctx, arguments);
  if (gradients.empty()) return Verdict("there is no gradient");
  size_t checked = 0;
  for (size_t i = 0; i < inputs.size() && checked < gradients.size(); ++i) {
    if (!IsDifferentiable(inputs[i])) continue;
    const std::string failure = Check(loss, i, inputs[i], gradients[checked++], options);
    if (!failure.empty()) return Verdict(StrCat("the gradient of input ", i, ": ", failure));
  }
  if (checked == gradients.size()) return testing::AssertionSuccess();
  return Verdict(
      StrCat("there are ", gradients.size(), " gradients for ", checked, " floating-point inputs"));
}

}  // namespace loden::test

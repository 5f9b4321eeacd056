#include "loden/tests/kit/reference.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/tests/kit/matchers.h"

namespace loden::test {
namespace {

// A reference's results for some inputs.
class Answer {
 public:
  Answer(const Formula& reference, Arrays inputs, std::vector<DataType> dtypes)
      : reference_(reference),
        inputs_(std::move(inputs)),
        dtypes_(std::move(dtypes)),
        outputs_(reference(inputs_)) {}

  std::string Judge(const Values& actual, std::optional<Tolerance> given) {
    if (actual.size() != outputs_.size())
      return StrCat("there are ", actual.size(), " outputs, not ", outputs_.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      const DenseTensor& tensor = ElementsOf(actual[i]);
      const Tolerance tolerance = given.value_or(DefaultTolerance(tensor.dtype()));
      std::string found = Differences(tensor, outputs_[i], tolerance);
      if (!found.empty() && tolerance.relative > 0 && outputs_[i].scales.empty()) {
        MeasureScales(i);
        found = Differences(tensor, outputs_[i], tolerance);
      }
      if (!found.empty()) return StrCat("output ", i, ": ", found);
    }
    return {};
  }

 private:
  // Nudging every input by a random fraction moves a sum by that fraction of its terms' size.
  void MeasureScales(size_t which) {
    constexpr double kNudge = 0x1p-30;
    constexpr double kJump = 0x1p20;  // Steeper than this is a step, as of floor, and no excuse.
    Array& output = outputs_[which];
    for (const double value : output.values) output.scales.push_back(std::abs(value));
    std::mt19937_64 random(which);
    for (int trial = 0; trial < 4; ++trial) {
      Arrays nudged = inputs_;
      for (size_t i = 0; i < nudged.size(); ++i) {
        if (!IsFloatingPoint(dtypes_[i])) continue;
        for (double& x : nudged[i].values)
          x *= 1 + kNudge * (static_cast<double>(random() >> 11) * 0x1p-51 - 2);
      }
      const Doubles moved = reference_(nudged)[which].values;
      for (size_t i = 0; i < std::min(moved.size(), output.values.size()); ++i) {
        const double slope = std::abs(moved[i] - output.values[i]) / kNudge;
        if (slope < kJump * std::max(std::abs(output.values[i]), 1.0))
          output.scales[i] = std::max(output.scales[i], slope);
      }
    }
  }

  const Formula& reference_;
  Arrays inputs_;
  std::vector<DataType> dtypes_;
  Arrays outputs_;
};

std::pair<double, double> DefaultRange(DataType dtype) {
  if (IsFloatingPoint(dtype)) return {-2, 2};
  if (dtype == DataType::kBool) return {0, 2};
  return {DataType::kUInt8 <= dtype && dtype <= DataType::kUInt64 ? 0 : -50, 50};
}

// All the runs for one shape and dtype. Each method says what failed, or nothing.
class Case {
 public:
  Case(const Context& ctx, const Subject& subject, const Formula& reference, const Cases& cases,
       const Shape& shape, DataType dtype)
      : ctx_(ctx), subject_(subject), reference_(reference), cases_(cases), dtype_(dtype) {
    std::vector<Input> inputs = cases.inputs;
    inputs.resize(std::max<size_t>(inputs.size(), reference.arity()));
    for (const Input& input : inputs) {
      const DataType own = dtypes_.emplace_back(input.dtype.value_or(dtype));
      const auto [low, high] = input.range ? input.range(shape) : DefaultRange(own);
      arrays_.push_back(RandomArray(input.shape ? input.shape(shape) : shape, own, low, high,
                                    shape.numel() * 31 + dtypes_.size()));
    }
  }

  std::string Run() {
    std::string failure = InEveryLayout();
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const int rank = arrays_[i].shape.rank();
      if (failure.empty() && rank > 0) failure = Repeating(i, 0);
      if (failure.empty() && rank > 1) failure = Repeating(i, rank - 1);
    }
    return failure;
  }

 private:
  // Input i gets the layout `first + i * step`.
  Values Lay(const Arrays& arrays, size_t first, size_t step) {
    Values inputs;
    labels_.clear();
    for (size_t i = 0; i < arrays.size(); ++i) {
      const Layout layout = kLayouts[(first + i * step) % kLayouts.size()];
      inputs.emplace_back(TensorOf(ctx_, arrays[i], dtypes_[i], layout));
      labels_.push_back(StrCat(dtypes_[i], arrays[i].shape, ' ', layout));
    }
    return inputs;
  }

  std::string InEveryLayout() {
    Answer answer(reference_, arrays_, dtypes_);
    for (size_t step = 0; step < std::min<size_t>(arrays_.size(), 2); ++step) {
      for (size_t first = 0; first < kLayouts.size(); ++first) {
        std::string failure = Try(Lay(arrays_, first, step), answer);
        if (!failure.empty()) return failure;
      }
    }
    return {};
  }

  // With one input constant along an axis: by a stride of 0, and then by an extent of 1.
  std::string Repeating(size_t which, int axis) {
    const Shape& shape = arrays_[which].shape;
    if (shape[axis] < 2) return {};
    Arrays arrays = arrays_;
    arrays[which].shape.SetExtent(axis, 1);
    arrays[which].values.resize(arrays[which].shape.numel());
    const Values narrow = Lay(arrays, 0, 0);
    const std::vector<std::string> narrow_labels = labels_;

    Values repeated = narrow;
    repeated[which] = ElementsOf(narrow[which]).BroadcastTo(shape);
    labels_[which] += StrCat(" broadcast to ", shape);
    arrays[which] = arrays[which].BroadcastTo(shape);
    Answer answer(reference_, arrays, dtypes_);
    std::string failure = Try(repeated, answer);

    const auto same_shape = [&](const Array& other) { return other.shape == shape; };
    if (!failure.empty() || !cases_.broadcasts || reference_.grain() != Formula::Grain::kElement ||
        std::ranges::count_if(arrays_, same_shape) < 2) {
      return failure;
    }
    labels_ = narrow_labels;
    return Try(narrow, answer);
  }

  std::string Try(const Values& inputs, Answer& answer) const {
    std::string failure;
    try {
      std::vector<uint64_t> versions;
      for (const Value& input : inputs) versions.push_back(ElementsOf(input).version());
      const Values outputs = subject_(ctx_, inputs);
      failure = answer.Judge(outputs, cases_.tolerance);
      if (failure.empty()) failure = CheckDataTypes(outputs);
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (ElementsOf(inputs[i]).version() != versions[i])
          failure = StrCat("it wrote to input ", i);
      }
      if (failure.empty()) failure = CheckThreads(inputs);
    } catch (const Error& error) {
      failure = StrCat("it threw: ", error.what());
    }
    return failure.empty() ? "" : StrCat("for inputs ", StrJoin(labels_), ",\n", failure);
  }

  std::string CheckDataTypes(const Values& outputs) const {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const DataType actual = ElementsOf(outputs[i]).dtype();
      DataType expected = IsFloatingPoint(actual) && IsFloatingPoint(dtype_) ? dtype_ : actual;
      if (i < cases_.output_dtypes.size()) expected = cases_.output_dtypes[i];
      if (actual != expected) return StrCat("output ", i, " is ", actual, ", not ", expected);
    }
    return {};
  }

  std::string CheckThreads(const Values& inputs) const {
    const auto small = [](const Array& array) { return cpu::IsSmall(array.shape.numel(), 1); };
    if (!ctx_.place().is_cpu() || std::ranges::all_of(arrays_, small)) return {};
    static const Context kOne(Place(), {.thread_pool = MakeThreadPool(1)});
    static const Context kThree(Place(), {.thread_pool = MakeThreadPool(3)});
    const Values alone = subject_(kOne, inputs);
    const Values shared = subject_(kThree, inputs);
    for (size_t i = 0; i < alone.size(); ++i) {
      const std::string found = Differences(ElementsOf(shared.at(i)), ElementsOf(alone[i]), {});
      if (!found.empty()) return StrCat("output ", i, " changes from 1 thread to 3: ", found);
    }
    return {};
  }

  const Context& ctx_;
  const Subject& subject_;
  const Formula& reference_;
  const Cases& cases_;
  DataType dtype_;
  std::vector<DataType> dtypes_;
  Arrays arrays_;
  std::vector<std::string> labels_;  // Of the inputs that were made last.
};

int LastAxis(const Shape& shape) { return shape.Axis(-1); }

}  // namespace

Input Between(double low, double high) {
  return {.range = [=](const Shape& /*shape*/) { return std::pair(low, high); }};
}

Input PerColumn() {
  return {.shape = [](const Shape& shape) { return Shape{shape[LastAxis(shape)]}; }};
}

Input PerRow() {
  return {
      .shape = [](const Shape& shape) -> Shape { return shape.dims().Without(LastAxis(shape)); }};
}

Input Labels(DataType dtype) {
  const auto columns = [](const Shape& shape) {
    return std::pair(0.0, static_cast<double>(shape[LastAxis(shape)]));
  };
  return {columns, PerRow().shape, dtype};
}

testing::AssertionResult MatchesReference(const Context& ctx, const Subject& subject,
                                          const Formula& reference, const Cases& cases) {
  const int min_rank = std::max(cases.min_rank, reference.grain() == Formula::Grain::kRow ? 1 : 0);
  std::string failure = "there are no cases";
  for (const Shape& shape : cases.shapes) {
    if (shape.rank() < min_rank || (shape.numel() == 0 && !cases.empty)) continue;
    for (const DataType dtype : cases.dtypes) {
      failure = Case(ctx, subject, reference, cases, shape, dtype).Run();
      if (!failure.empty()) return Verdict(failure);
    }
  }
  return Verdict(failure);
}

testing::AssertionResult MatchesReferenceOn(const Context& ctx, const Subject& subject,
                                            const Formula& reference, const Values& inputs) {
  Arrays arrays;
  std::vector<DataType> dtypes;
  for (const Value& input : inputs) {
    arrays.push_back(ArrayOf(ElementsOf(input)));
    dtypes.push_back(ElementsOf(input).dtype());
  }
  return Verdict(Answer(reference, arrays, dtypes).Judge(subject(ctx, inputs), {}));
}

}  // namespace loden::test

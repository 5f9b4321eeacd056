#include "loden/tests/kit/matchers.h"

#include <ostream>

namespace loden::test {
namespace {

constexpr size_t kValuesShown = 12;

std::string Describe(const Doubles& values) {
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(values.size(), kValuesShown); ++i)
    shown.push_back(Shortest(values[i]));
  if (values.size() > kValuesShown) shown.emplace_back("...");
  return StrCat('{', StrJoin(shown), '}');
}

std::string Describe(const Array& array) {
  return StrCat(Describe(array.values), " of shape ", array.shape);
}

std::string Describe(const DenseTensor& tensor) {
  const std::string type = StrCat(tensor.dtype(), tensor.shape());
  return std::cmp_greater(tensor.numel(), kValuesShown) ? type : StrCat(type, ' ', tensor);
}

}  // namespace

TensorMatcher::TensorMatcher(const Contents& expected, bool exact) : expected_(expected) {
  if (!exact) return;
  tolerance_ = Tolerance();
  if (const auto* tensor = std::get_if<DenseTensor>(&expected.held_)) dtype_ = tensor->dtype();
}

TensorMatcher TensorMatcher::WithShape(const Shape& shape) const {
  TensorMatcher matcher = *this;
  matcher.shape_ = shape;
  return matcher;
}

TensorMatcher TensorMatcher::WithDataType(DataType dtype) const {
  TensorMatcher matcher = *this;
  matcher.dtype_ = dtype;
  return matcher;
}

TensorMatcher TensorMatcher::WithLoD(const LoD& lod) const {
  TensorMatcher matcher = *this;
  matcher.expected_.lod_ = lod;
  return matcher;
}

TensorMatcher TensorMatcher::Within(double relative, double absolute) const {
  TensorMatcher matcher = *this;
  matcher.tolerance_ = {relative, absolute};
  return matcher;
}

std::string TensorMatcher::Mismatch(const Value& actual) const {
  const DenseTensor& tensor = ElementsOf(actual);
  if (expected_.lod_) {
    if (actual.kind() != ValueKind::kLoDTensor) return "it is not ragged";
    const LoD& lod = actual.As<LoDTensor>().lod();
    if (lod != *expected_.lod_) return StrCat("the LoD is ", lod, ", not ", *expected_.lod_);
  }
  if (dtype_ && tensor.dtype() != *dtype_)
    return StrCat("the dtype is ", tensor.dtype(), ", not ", *dtype_);
  if (shape_ && tensor.shape() != *shape_)
    return StrCat("the shape is ", tensor.shape(), ", not ", *shape_);
  const Tolerance tolerance = tolerance_.value_or(DefaultTolerance(tensor.dtype()));
  return std::visit([&](const auto& held) { return Differences(tensor, held, tolerance); },
                    expected_.held_);
}

bool TensorMatcher::MatchAndExplain(const Value& actual, std::ostream* out) const {
  const std::string mismatch = Mismatch(actual);
  if (out != nullptr) *out << mismatch;
  return mismatch.empty();
}

void TensorMatcher::DescribeTo(std::ostream* out) const {
  const bool exact = tolerance_ && tolerance_->relative == 0 && tolerance_->absolute == 0;
  *out << (exact ? "is equal to " : "is close to ")
       << std::visit([](const auto& held) { return Describe(held); }, expected_.held_);
  if (shape_) *out << ", with shape " << *shape_;
  if (dtype_) *out << ", with dtype " << *dtype_;
  if (expected_.lod_) *out << ", with LoD " << *expected_.lod_;
}

void TensorMatcher::DescribeNegationTo(std::ostream* out) const {
  *out << "not (";
  DescribeTo(out);
  *out << ')';
}

const DenseTensor& ElementsOf(const Value& tensor) {
  if (tensor.kind() == ValueKind::kLoDTensor) return tensor.As<LoDTensor>().values();
  if (tensor.kind() == ValueKind::kSelectedRows) return tensor.As<SelectedRows>().values();
  return tensor.As<DenseTensor>();
}

}  // namespace loden::test

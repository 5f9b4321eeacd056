#include "loden/tests/kit/compare.h"

#include <array>
#include <charconv>
#include <cmath>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/convert.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

constexpr int kElementsShown = 5;

// The real and imaginary parts of a complex tensor, or else the tensor.
DenseTensor PartsOf(const DenseTensor& tensor) {
  if (!IsComplex(tensor.dtype())) return tensor;
  return tensor.Unsqueeze(-1).Reinterpret(
      tensor.dtype() == DataType::kComplex64 ? DataType::kFloat32 : DataType::kFloat64);
}

double Rounded(double value, DataType dtype) {
  return VisitDataType(dtype,
                       [&]<typename T>(TypeTag<T>) { return Convert<double>(Convert<T>(value)); });
}

// `differs(i)` judges an element, and `describe(i)` gives both of its values.
template <typename Differs>
std::string Report(const DenseTensor& actual, const Differs& differs,
                   FunctionRef<std::string(int64_t)> describe) {
  const Array layout{actual.shape()};
  int64_t count = 0;
  std::string lines;
  for (int64_t i = 0; i < actual.numel(); ++i) {
    if (differs(i) && ++count <= kElementsShown)
      lines += StrCat("\n  at ", layout.IndexAt(i), ": ", describe(i));
  }
  if (count == 0) return {};
  return StrCat(actual.dtype(), actual.shape(), " on ", actual.place(), " differs in ", count,
                " of ", actual.numel(), " elements:", lines,
                count > kElementsShown ? "\n  ..." : "");
}

std::string Compare(const DenseTensor& tensor, const Doubles& expected, const Doubles& scales,
                    Tolerance tolerance) {
  if (tensor.numel() != std::ssize(expected)) {
    return StrCat(tensor.dtype(), tensor.shape(), " has ", tensor.numel(), " elements, not ",
                  expected.size());
  }
  LODEN_REQUIRE(scales.empty() || scales.size() == expected.size(), kInvalidArgument, "there are ",
                scales.size(), " scales for ", expected.size(), " values");
  const Doubles actual = ValuesOf(tensor);
  const auto allowed = [&](int64_t i) {
    if (!std::isfinite(expected[i])) return 0.0;
    return tolerance.relative * (scales.empty() ? std::abs(expected[i]) : scales[i]) +
           tolerance.absolute;
  };
  const auto differs = [&](int64_t i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i])))
      return false;
    if (std::abs(actual[i] - expected[i]) <= allowed(i)) return false;
    // No result is better than the nearest, even if that has overflowed or underflowed.
    return tolerance.relative == 0 || !IsFloatingPoint(tensor.dtype()) ||
           actual[i] != Rounded(expected[i], tensor.dtype());
  };
  return Report(tensor, differs, [&](int64_t i) {
    const std::string both = StrCat(Shortest(actual[i]), ", expected ", Shortest(expected[i]));
    return allowed(i) > 0 ? StrCat(both, " +- ", allowed(i)) : both;
  });
}

// A double cannot tell all of these apart.
template <typename T>
std::string CompareWideIntegers(const DenseTensor& tensor, const DenseTensor& other) {
  const std::vector<T> actual = ToVector<T>(tensor);
  const std::vector<T> expected = ToVector<T>(other);
  return Report(
      tensor, [&](int64_t i) { return actual[i] != expected[i]; },
      [&](int64_t i) { return StrCat(actual[i], ", expected ", expected[i]); });
}

}  // namespace

Tolerance DefaultTolerance(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat64:
    case DataType::kComplex128:
      return {1e-12};
    case DataType::kFloat32:
    case DataType::kComplex64:
      return {1e-5};
    case DataType::kBFloat16:
      return {1e-2};
    // The rest have few subnormals, whose spacing shows.
    case DataType::kFloat16:
      return {1e-3, 0x1p-24};
    case DataType::kFloat8E4M3:
      return {0x1p-4, 0x1p-10};
    case DataType::kFloat8E5M2:
      return {0x1p-3, 0x1p-17};
    default:
      return {};
  }
}

std::string Differences(const DenseTensor& actual, const Doubles& expected, Tolerance tolerance) {
  return Compare(PartsOf(actual), expected, {}, tolerance);
}

std::string Differences(const DenseTensor& actual, const Array& expected, Tolerance tolerance) {
  const DenseTensor parts = PartsOf(actual);
  if (parts.shape() != expected.shape)
    return StrCat("the shape is ", parts.shape(), ", not ", expected.shape);
  return Compare(parts, expected.values, expected.scales, tolerance);
}

std::string Differences(const DenseTensor& actual, const DenseTensor& expected,
                        Tolerance tolerance) {
  if (actual.shape() != expected.shape())
    return StrCat("the shape is ", actual.shape(), ", not ", expected.shape());
  if (actual.dtype() == expected.dtype() && tolerance.relative == 0 && tolerance.absolute == 0) {
    if (actual.dtype() == DataType::kInt64) return CompareWideIntegers<int64_t>(actual, expected);
    if (actual.dtype() == DataType::kUInt64) return CompareWideIntegers<uint64_t>(actual, expected);
  }
  return Differences(actual, ArrayOf(PartsOf(expected)), tolerance);
}

testing::AssertionResult Verdict(const std::string& differences) {
  if (differences.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << differences;
}

std::string Shortest(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

}  // namespace loden::test

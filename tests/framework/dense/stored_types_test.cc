// The dtypes that are only stored, moved, cast and printed: float8 and complex.

#include <cmath>

#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using enum DataType;

// An 8-bit format, from its definition.
struct Format {
  double Magnitude(int code) const {
    const int exponent = code >> fraction_bits;
    const int fraction = code % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(fraction, std::max(exponent, 1) - bias - fraction_bits);
  }
  double Decode(int code) const {
    if (code >= 0x80) return -Decode(code - 0x80);
    if (code <= largest) return Magnitude(code);
    return has_infinity && code == largest + 1 ? kInf : kNan;
  }

  DataType dtype;
  int fraction_bits;
  int bias;
  int largest;  // The code of the largest finite value.
  bool has_infinity;
};
constexpr std::array kFormats = {Format{kFloat8E4M3, 3, 7, 0x7e, false},
                                 Format{kFloat8E5M2, 2, 15, 0x7b, true}};

DenseTensor EveryCode(const Context& ctx, DataType dtype) {
  return TensorOf(ctx, Iota(256), kUInt8).Reinterpret(dtype);
}

LODEN_TEST(Float8, EveryCodeDecodesAndComesBack) {
  for (const Format& format : kFormats) {
    Doubles values;
    Doubles codes;
    for (int code = 0; code < 256; ++code) {
      values.push_back(format.Decode(code));
      codes.push_back(std::isnan(values.back()) ? code | 0x7f : code);
    }
    for (const DataType wide : kFloatTypes) {
      const DenseTensor widened = Cast(ctx(), EveryCode(ctx(), format.dtype), wide);
      EXPECT_THAT(widened, TensorEq(values)) << format.dtype;
      EXPECT_THAT(Cast(ctx(), widened, format.dtype).Reinterpret(kUInt8), TensorEq(codes)) << wide;
    }
  }
}

LODEN_TEST(Float8, RoundsEveryTieToEvenAndItsNeighboursToNearest) {
  for (const Format& format : kFormats) {
    Doubles values;
    Doubles codes;
    const int ceiling = format.largest + (format.has_infinity ? 1 : 0);
    for (int code = 0; code <= format.largest; ++code) {
      const auto tie = static_cast<float>(format.Magnitude(code) + format.Magnitude(code + 1)) / 2;
      for (const auto& [value, nearest] : {std::pair(std::nextafter(tie, 0.0f), code),
                                           {tie, code + code % 2},
                                           {std::nextafter(tie, 2 * tie), code + 1}}) {
        values.insert(values.end(), {value, -value});
        codes.push_back(std::min(nearest, ceiling));
        codes.push_back(codes.back() + 0x80);
      }
    }
    EXPECT_THAT(Cast(ctx(), TensorOf(ctx(), values), format.dtype).Reinterpret(kUInt8),
                TensorEq(codes));
  }
}

LODEN_TEST(Float8, OnlyOneKindHasInfinities) {
  const DenseTensor x = TensorOf(ctx(), {3e38, -1e6, kInf, -kInf, kNan, 1e-40});
  EXPECT_THAT(Cast(ctx(), x, kFloat8E4M3), TensorEq({448, -448, kNan, kNan, kNan, 0}));
  EXPECT_THAT(Cast(ctx(), x, kFloat8E5M2), TensorEq({kInf, -kInf, kInf, -kInf, kNan, 0}));
}

LODEN_TEST(Float8, CastsToAndFromIntegersAndTheOtherKind) {
  const DenseTensor x = Cast(ctx(), TensorOf(ctx(), {0, -3, 17, 1000}, kInt32), kFloat8E4M3);
  EXPECT_THAT(x, TensorEq({0, -3, 16, 448}));
  EXPECT_THAT(Cast(ctx(), x, kInt8), TensorEq({0, -3, 16, 127}));
  EXPECT_THAT(Cast(ctx(), x, kBool), TensorEq({0, 1, 1, 1}));
  EXPECT_THAT(Cast(ctx(), x, kFloat8E5M2), TensorEq({0, -3, 16, 448}));
}

LODEN_TEST(Float8, CopiesKeepEveryBit) {
  for (const Format& format : kFormats) {
    const DenseTensor codes = EveryCode(ctx(), format.dtype).Reshape({16, 16}).Transpose();
    EXPECT_THAT(Clone(ctx(), codes).Reinterpret(kUInt8), TensorEq(codes.Reinterpret(kUInt8)));
  }
}

TEST(Float8, EveryPrintedValueReadsBackAsItself) {
  for (const Format& format : kFormats) {
    const DenseTensor codes = EveryCode(Context(), format.dtype);
    for (int code = 0; code < 256; ++code) {
      const std::string text = StrCat(codes.Select(0, code));
      EXPECT_THAT(TensorOf(Context(), {std::stod(text)}, format.dtype),
                  TensorEq({format.Decode(code)}))
          << text;
    }
  }
  EXPECT_EQ(StrCat(TensorOf(Context(), {0.1, 448}, kFloat8E4M3)), "[0.1, 450]");
}

// Complex numbers whose parts count 0, 1, 2 and so on.
DenseTensor CountingParts(const Context& ctx, const Shape& shape, DataType dtype) {
  return TensorOf(ctx, Iota(2 * shape.numel()), dtype == kComplex64 ? kFloat32 : kFloat64)
      .Reinterpret(dtype)
      .Reshape(shape.dims());
}

LODEN_TEST(Complex, CopiesBetweenLayoutsPlacesAndWidths) {
  for (const DataType from : {kComplex64, kComplex128}) {
    for (const DataType to : {kComplex64, kComplex128}) {
      for (const Shape& shape : {Shape{3, 2}, Shape{131, 517}}) {
        const DenseTensor x = CountingParts(ctx(), shape, from).Transpose();
        for (const Layout layout : kLayouts) {
          const DenseTensor y = TensorOf(ctx(), Array::Zeros(x.shape()), to, layout);
          Copy(ctx(), y, x);
          ASSERT_THAT(y.Transpose(), TensorEq(Iota(2 * shape.numel()))) << from << ' ' << layout;
        }
      }
    }
    EXPECT_THAT(Clone(ctx(), CountingParts(Context(), {1}, from).BroadcastTo({3})),
                TensorEq({0, 1, 0, 1, 0, 1}));
  }
}

LODEN_TEST(Complex, ComesFromEveryRealDtypeButGoesToNone) {
  for (const DataType real : RealDataTypes()) {
    const DenseTensor z = Cast(ctx(), TensorOf(ctx(), {1, 0}, real), kComplex64);
    EXPECT_THAT(z, TensorEq({1, 0, 0, 0})) << real;
    LODEN_EXPECT_ERROR(Cast(ctx(), z, real), kInvalidArgument, "would lose the imaginary parts");
  }
  EXPECT_THAT(Cast(ctx(), TensorOf(ctx(), {-1.5}, kFloat8E5M2), kComplex128), TensorEq({-1.5, 0}));
  EXPECT_THAT(Zeros(ctx(), {2}, kComplex128), TensorEq({0, 0, 0, 0}));
}

LODEN_TEST(Complex, PrintsAsNumPyDoes) {
  const DenseTensor z = To(ctx(), FromVector<Complex64>({{1, 2}, {0.1f, -3}, {NAN, INFINITY}}));
  EXPECT_EQ(StrCat(z), "[    1+2j,   0.1-3j, nan+infj]");
}

}  // namespace
}  // namespace loden::test

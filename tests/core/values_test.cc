// Errors, shapes, element types and places.

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "loden/core/arithmetic.h"
#include "loden/core/cpu/isa.h"
#include "loden/core/data_type.h"
#include "loden/core/half.h"
#include "loden/core/shape.h"
#include "loden/tests/core/support.h"
#include "loden/tests/kit/errors.h"

namespace loden::test {
namespace {

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

TEST(Error, TheOutermostOperatorHasTheLastWord) {
  Error error(ErrorCode::kNotFound, "no table");
  EXPECT_STREQ(error.what(), "no table");
  error.SetOperatorName("gather");
  error.SetOperatorName("embedding");
  EXPECT_STREQ(error.what(), "embedding: no table");
  EXPECT_EQ(error.operator_name(), "embedding");
  EXPECT_EQ(OutOfMemory("full").code(), ErrorCode::kOutOfMemory);
}

TEST(Error, AMessageIsMadeOnlyOnFailure) {
  int made = 0;
  const auto part = [&] { return ++made; };
  LODEN_REQUIRE(true, kOutOfRange, part());
  LODEN_EXPECT_ERROR(LODEN_REQUIRE(false, kOutOfRange, "part ", part()), kOutOfRange, "part 1");
}

TEST(Arithmetic, RoundsWithNoOverflow) {
  EXPECT_EQ(CeilDiv(kMax, 2), int64_t{1} << 62);
  EXPECT_EQ(CeilDiv(0, 3), 0);
  EXPECT_EQ(RoundUp(65, 64), 128);
  EXPECT_EQ(RoundUp(64, 64), 64);
  EXPECT_EQ(RoundDown(127, 64), 64);
}

TEST(Dims, InsertsRemovesAndResizes) {
  Dims dims = {1, 2, 3};
  EXPECT_EQ(dims.With(0, 9), (Dims{9, 1, 2, 3}));
  EXPECT_EQ(dims.With(3, 9), (Dims{1, 2, 3, 9}));
  EXPECT_EQ(dims.Without(1), (Dims{1, 3}));
  dims.resize(1);
  dims.resize(3);
  EXPECT_EQ(StrCat(dims), "[1, 0, 0]");
  dims.resize(kMaxRank);
  LODEN_EXPECT_ERROR(dims.push_back(1), kOutOfRange, "rank 10");
  LODEN_EXPECT_ERROR(dims.With(0, 1), kOutOfRange, "rank 10");
}

TEST(Shape, CountsElementsAndAxes) {
  EXPECT_EQ(Shape().numel(), 1);
  EXPECT_EQ((Shape{2, 0, 3}).numel(), 0);
  EXPECT_EQ((Shape{kMax, 1}).numel(), kMax);
  const Shape shape = {2, 3, 4};
  EXPECT_EQ(shape.Product(1, 3), 12);
  EXPECT_EQ(shape.Axis(-3), 0);
  LODEN_EXPECT_ERROR(shape.Axis(3), kOutOfRange, "axis 3 is out of range for shape [2, 3, 4]");
  LODEN_EXPECT_ERROR(shape.Axis(-4), kOutOfRange, "axis -4");
}

TEST(Shape, RefusesOverflowEvenBehindAZero) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  LODEN_EXPECT_ERROR((Shape{kHuge, kHuge / 2}), kOutOfRange, "overflows");
  LODEN_EXPECT_ERROR((Shape{0, kHuge, kHuge}), kOutOfRange, "overflows");
  LODEN_EXPECT_ERROR((Shape{-2, -3}), kInvalidArgument, "[-2, -3] has a negative extent");
  LODEN_EXPECT_ERROR(BroadcastShapes({kHuge, 1}, {kHuge}), kOutOfRange, "overflows");
}

TEST(Shape, StaysAsItWasIfANewExtentIsRefused) {
  Shape shape = {0, 4};
  LODEN_EXPECT_ERROR(shape.SetExtent(0, kMax), kOutOfRange, "overflows");
  LODEN_EXPECT_ERROR(shape.SetExtent(1, -1), kInvalidArgument, "negative");
  EXPECT_EQ(shape, (Shape{0, 4}));
  shape.SetExtent(0, 5);
  shape.SetExtent(1, 2);
  EXPECT_EQ(shape.numel(), 10);
}

TEST(Shape, BroadcastsAsNumPyDoes) {
  EXPECT_EQ(BroadcastShapes({3, 1}, {2, 1, 4}), (Shape{2, 3, 4}));
  EXPECT_EQ(BroadcastShapes({1, 0}, {0, 1}), (Shape{0, 0}));
  EXPECT_EQ(BroadcastShapes({}, {5}), (Shape{5}));
  LODEN_EXPECT_ERROR(BroadcastShapes({2, 3}, {0}), kInvalidArgument, "[2, 3] and [0]");
}

TEST(DataType, KnowsItsTypeSizeAndName) {
  for (int code = 0; code < kDataTypeCount; ++code) {
    const auto dtype = static_cast<DataType>(code);
    const auto of_tag = [](auto tag) { return kDataTypeOf<typename decltype(tag)::Type>; };
    EXPECT_EQ(VisitDataType(dtype, of_tag), dtype);
    EXPECT_EQ(IsFloatingPoint(dtype), NameOf(dtype).contains("float"));
    if (dtype == DataType::kBool) continue;
    EXPECT_EQ(IsComplex(dtype), NameOf(dtype).starts_with("complex"));
    EXPECT_THAT(StrCat(dtype), testing::ContainsRegex(StrCat("[a-z]", 8 * SizeOf(dtype), "($|_)")));
  }
}

// A 16-bit format, decoded from its definition.
template <typename Half>
class HalfTest : public testing::Test {
 protected:
  static constexpr int kFractionBits = std::is_same_v<Half, Float16> ? 10 : 7;
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr int kInfinity = 0x7fff >> kFractionBits << kFractionBits;

  // For infinity's code, the power of two where the next binade would begin.
  static double Magnitude(int code) {
    const int exponent = code >> kFractionBits;
    const int fraction = code % (1 << kFractionBits) + (exponent > 0 ? 1 << kFractionBits : 0);
    return std::ldexp(fraction, std::max(exponent, 1) - kBias - kFractionBits);
  }
};
using HalfTypes = testing::Types<Float16, BFloat16>;
TYPED_TEST_SUITE(HalfTest, HalfTypes);

TYPED_TEST(HalfTest, EveryCodeDecodesAndComesBack) {
  for (int code = 0; code <= 0xffff; ++code) {
    const float value = TypeParam::Decode(code);
    const int magnitude = code & 0x7fff;
    if (magnitude > this->kInfinity) {
      ASSERT_TRUE(std::isnan(value) && std::isnan(static_cast<float>(TypeParam(value)))) << code;
      continue;
    }
    ASSERT_EQ(std::abs(value),
              magnitude == this->kInfinity ? INFINITY : this->Magnitude(magnitude));
    ASSERT_EQ(std::signbit(value), code > 0x7fff);
    ASSERT_EQ(TypeParam(value).bits, code);
  }
}

TYPED_TEST(HalfTest, RoundsToNearestEvenAtEveryMidpoint) {
  for (int code = 0; code < this->kInfinity; ++code) {
    const auto middle = static_cast<float>((this->Magnitude(code) + this->Magnitude(code + 1)) / 2);
    for (const int sign : {0, 0x8000}) {
      const auto encode = [&](float x) { return TypeParam::Encode(sign == 0 ? x : -x) - sign; };
      ASSERT_EQ(encode(std::nextafter(middle, 0.0f)), code);
      ASSERT_EQ(encode(middle), code + code % 2);
      ASSERT_EQ(encode(std::nextafter(middle, INFINITY)), code + 1);
    }
  }
}

TYPED_TEST(HalfTest, KeepsTheExtremesApart) {
  EXPECT_EQ(TypeParam::Encode(std::numeric_limits<float>::max()), this->kInfinity);
  EXPECT_EQ(TypeParam::Encode(std::numeric_limits<float>::denorm_min()), 0);
  for (const uint32_t nan : {0x7f800001U, 0x7fffffffU, 0xffffffffU}) {
    EXPECT_TRUE(std::isnan(static_cast<float>(TypeParam(BitCast<float>(nan)))));
  }
}

TEST(Place, ParsesPrintsAndCompares) {
  EXPECT_EQ(Place("cpu:0"), Place());
  EXPECT_EQ(Place("sim"), Sim(0));
  EXPECT_LT(Place("sim:1"), Place("sim:2"));
  EXPECT_EQ(StrCat(Place(), ' ', Sim(3)), "cpu sim:3");
}

TEST(Place, RefusesWhatNamesNoDevice) {
  for (const char* name : {"sim:", "sim:x", "sim:1:2", "sim: 1", "sim:99999999999"}) {
    LODEN_EXPECT_ERROR(Place{name}, kInvalidArgument, "is not a place");
  }
  for (const char* name : {"cpu:1", "sim:4", "sim:-1", "sim:65536"}) {
    LODEN_EXPECT_ERROR(Place{name}, kNotFound, StrCat("no device ", name));
  }
  LODEN_EXPECT_ERROR(Place("tpu:0"), kNotFound, "no back end 'tpu': there are cpu, meta, sim");
  LODEN_EXPECT_ERROR(Place(""), kNotFound, "no back end ''");
}

TEST(Isa, CanBeLimitedButNotRaised) {
  LimitIsa(Isa::kBaseline);
  EXPECT_EQ(NameOf(ActiveIsa()), "baseline");
  LimitIsa(Isa::kAvx512);
  EXPECT_EQ(ActiveIsa(), SupportedIsa());
}

}  // namespace
}  // namespace loden::test

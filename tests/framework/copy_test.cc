#include "loden/framework/copy.h"

#include "loden/tests/core/support.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/targets.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

LODEN_SUITE_ON_EVERY_TARGET(Copying);

TEST_P(Copying, CrossesEveryPairOfPlacesAndLayouts) {
  std::vector<Context> contexts = {ctx(), Context("sim:1")};
  if (!ctx().place().is_cpu()) contexts.emplace_back();
  const Doubles values = Iota(105);
  for (const Context& source : contexts) {
    for (const Context& target : contexts) {
      for (const Context& worker : contexts) {
        for (int variant = 0; variant < 8; ++variant) {
          SCOPED_TRACE(StrCat(source.place(), " to ", target.place(), " by ", worker.place(),
                              ", variant ", variant));
          DenseTensor from = TensorOf(source, values, {3, 5, 7});
          DenseTensor to =
              Zeros(target, from.shape(), (variant & 1) != 0 ? DataType::kInt16 : from.dtype());
          if ((variant & 2) != 0) from = Scattered(source, from);
          if ((variant & 4) != 0) to = Scattered(target, to);
          Copy(worker, to, from);
          ASSERT_TRUE(Holds(to, values));
        }
      }
    }
  }
}

TEST_P(Copying, CastsBetweenEveryPairOfDtypes) {
  for (const DataType from_type : RealDataTypes()) {
    Doubles values = Iota(101);
    const DenseTensor from = TensorOf(ctx(), values, from_type);
    values = ValuesOf(from);
    for (const DataType to_type : RealDataTypes()) {
      SCOPED_TRACE(StrCat(from_type, " to ", to_type));
      const Doubles expected = ValuesOf(TensorOf(Context(), values, to_type));
      EXPECT_EQ(Cast(ctx(), from, to_type).dtype(), to_type);
      EXPECT_TRUE(Holds(Cast(ctx(), from, to_type), expected));
      EXPECT_TRUE(Holds(Cast(ctx(), Scattered(ctx(), from), to_type), expected));
    }
  }
}

TEST_P(Copying, FloatsTruncateAndSaturateAndIntegersWrap) {
  for (const DataType dtype : kFloatTypes) {
    const DenseTensor x = TensorOf(ctx(), {-kInf, -200, -1.75, -0.5, kNan, 1.75, 256, kInf}, dtype);
    EXPECT_TRUE(Holds(Cast(ctx(), x, DataType::kInt8), {-128, -128, -1, 0, 0, 1, 127, 127}));
    EXPECT_TRUE(Holds(Cast(ctx(), x, DataType::kUInt8), {0, 0, 0, 0, 0, 1, 255, 255}));
    EXPECT_TRUE(Holds(Cast(ctx(), x, DataType::kBool), Doubles(8, 1)));
    EXPECT_THAT(ToVector<int64_t>(Cast(ctx(), x, DataType::kInt64)),
                testing::ElementsAre(INT64_MIN, -200, -1, 0, 0, 1, 256, INT64_MAX));
  }
  const DenseTensor wide = TensorOf(ctx(), {-1, 256, 383}, DataType::kInt32);
  EXPECT_TRUE(Holds(Cast(ctx(), wide, DataType::kUInt8), {255, 0, 127}));
  EXPECT_TRUE(Holds(Cast(ctx(), wide, DataType::kBool), {1, 1, 1}));
}

template <typename Half>
void ExpectVectorsToConvertAsScalarsDo(const Context& ctx) {
  std::vector<Half> halves(1 << 16);
  for (size_t bits = 0; bits < halves.size(); ++bits) halves[bits].bits = bits;
  const Doubles widened(halves.begin(), halves.end());
  EXPECT_TRUE(Holds(Cast(ctx, To(ctx, FromVector(halves)), DataType::kFloat32), widened));

  Doubles ties = widened;
  for (size_t i = 1; i < widened.size(); ++i) ties[i] = (widened[i - 1] + widened[i]) / 2;
  EXPECT_TRUE(Holds(Cast(ctx, TensorOf(ctx, ties), kDataTypeOf<Half>),
                    ValuesOf(TensorOf(Context(), ties, kDataTypeOf<Half>))));
}

TEST_P(Copying, ConvertsEveryHalfValueAndEveryTie) {
  ExpectVectorsToConvertAsScalarsDo<Float16>(ctx());
  ExpectVectorsToConvertAsScalarsDo<BFloat16>(ctx());
}

TEST_P(Copying, Broadcasts) {
  const DenseTensor to = Zeros(ctx(), {2, 3});
  Copy(ctx(), to, FromVector<int32_t>({1, 2}, {2, 1}));
  EXPECT_TRUE(Holds(to, {1, 1, 1, 2, 2, 2}));
  Copy(ctx(), to.Select(1, 1), FromVector<double>({9}, {}));
  EXPECT_TRUE(Holds(to, {1, 9, 1, 2, 9, 2}));
}

TEST_P(Copying, ShiftsStepsAsIfFromASnapshot) {
  constexpr int64_t kWidth = 140;
  const Shape shape{512, 10, kWidth};
  Doubles expected = Iota(shape.numel());
  const DenseTensor x = TensorOf(ctx(), expected, shape);
  Copy(ctx(), x.Slice(1, 1, 10), x.Slice(1, 0, 9));
  for (int64_t i = 0; i < shape.numel(); ++i) expected[i] -= i / kWidth % 10 == 0 ? 0 : kWidth;
  EXPECT_TRUE(Holds(x, expected));
}

// The sizes pass the edges of the CPU's blocks, and of the squares within them.
TEST_P(Copying, TransposesElementsOfEverySize) {
  for (const DataType dtype :
       {DataType::kUInt8, DataType::kBFloat16, DataType::kFloat32, DataType::kInt64}) {
    for (const Shape& shape : {Shape{9, 1, 70}, Shape{259, 2, 67}, Shape{32, 3, 128}}) {
      SCOPED_TRACE(StrCat(dtype, shape));
      const DenseTensor x = RandomTensor(ctx(), shape, dtype, 1);
      const Doubles values = ValuesOf(x);
      Doubles expected;
      for (int64_t k = 0; k < shape[2]; ++k) {
        for (int64_t j = 0; j < shape[1]; ++j) {
          for (int64_t i = 0; i < shape[0]; ++i)
            expected.push_back(values[(i * shape[1] + j) * shape[2] + k]);
        }
      }
      EXPECT_TRUE(Holds(Contiguous(ctx(), x.Transpose(0, 2)), expected));
      EXPECT_TRUE(Holds(Cast(ctx(), x.Transpose(0, 2), DataType::kFloat64), expected));
    }
  }
}

TEST_P(Copying, OverlapsAsIfFromASnapshot) {
  const DenseTensor square = TensorOf(ctx(), Iota(16), {4, 4});
  const DenseTensor corner = square.Slice(0, 0, 3).Slice(1, 0, 3);
  Copy(ctx(), corner, corner.Transpose());
  EXPECT_TRUE(Holds(square, {0, 4, 8, 3, 1, 5, 9, 7, 2, 6, 10, 11, 12, 13, 14, 15}));

  const DenseTensor line = TensorOf(ctx(), Iota(5));
  Copy(ctx(), line.Slice(0, 1, 5), line.Slice(0, 0, 4));
  Copy(ctx(), line, line);
  Copy(ctx(), line, DenseTensor(line.storage(), line.dtype(), {5}, {-1}, 4));
  EXPECT_TRUE(Holds(line, {3, 2, 1, 0, 0}));

  const DenseTensor same_bytes(line.storage(), DataType::kInt32, {5});
  Copy(ctx(), same_bytes, line);
  EXPECT_TRUE(Holds(same_bytes, {3, 2, 1, 0, 0}));
}

TEST_P(Copying, ErrorsLeaveTheTargetAsItWas) {
  const DenseTensor to = TensorOf(ctx(), {1, 2});
  for (const DenseTensor& from : {Zeros(ctx(), {2}), Zeros(Context("sim:1"), {2})}) {
    LODEN_EXPECT_ERROR(Copy(ctx(), to.Slice(0, 0, 1), from), kInvalidArgument, "[2] does not");
    LODEN_EXPECT_ERROR(Copy(ctx(), to.ReadOnly(), from), kFailedPrecondition, "read-only");
    LODEN_EXPECT_ERROR(Copy(ctx(), to.BroadcastTo({3, 2}), from), kInvalidArgument, "overlap");
  }
  LODEN_EXPECT_ERROR(Cast(Context("sim:1"), to, DataType::kInt8), kInvalidArgument, "To()");
  LODEN_EXPECT_ERROR(Contiguous(Context("sim:1"), to), kInvalidArgument, "To()");
  EXPECT_TRUE(Holds(to, {1, 2}));
}

TEST_P(Copying, OnlyCloneCopiesWhenThereIsNothingToChange) {
  const DenseTensor x = Zeros(ctx(), {3});
  const auto& allocation = x.storage().allocation();
  EXPECT_EQ(To(ctx(), x).storage().allocation(), allocation);
  EXPECT_EQ(Contiguous(ctx(), x).storage().allocation(), allocation);
  EXPECT_EQ(Cast(ctx(), x, x.dtype()).storage().allocation(), allocation);
  EXPECT_NE(Clone(ctx(), x).storage().allocation(), allocation);
  EXPECT_EQ(To(ctx(), DenseTensor()).place(), ctx().place());
}

TEST(CopyingOnADevice, NeverBlocksTheHost) {
  const Context ctx = Context("sim").WithNewStream();
  const DenseTensor host = TensorOf(Context(), Iota(6), {2, 3});
  const DenseTensor back = Empty(Context(), {3, 2});
  sim::Gate gate(ctx.stream());
  Copy(ctx, back, Cast(ctx, To(ctx, host), DataType::kInt8).Transpose());
  gate.Open();
  EXPECT_TRUE(Holds(back, {0, 3, 1, 4, 2, 5}));
}

}  // namespace
}  // namespace loden::test

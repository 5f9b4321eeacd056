// Split, Chunk and Reinterpret, and the rows of a SelectedRows.

#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using enum DataType;
using testing::ElementsAre;

DenseTensor Counting(const Shape& shape, DataType dtype = kFloat32) {
  return TensorOf(Context(), Iota(shape.numel()), shape, dtype);
}

TEST(Split, GivesViewsAlongAnyAxis) {
  const DenseTensor x = Counting({2, 4});
  const std::vector<DenseTensor> pieces = x.Split(-1, {1, 0, -1, 1});
  EXPECT_THAT(pieces, ElementsAre(TensorEq({0, 4}), TensorEq({}).WithShape({2, 0}),
                                  TensorEq({1, 2, 5, 6}), TensorEq({3, 7})));
  EXPECT_TRUE(pieces[2].IsAliasOf(x));
  EXPECT_THAT(x.Transpose().Split(0, {3, 1})[1], TensorEq({3, 7}).WithShape({1, 2}));
  EXPECT_THAT(Counting({0}).Split(0, {}), testing::IsEmpty());
}

TEST(Split, RefusesExtentsThatDoNotAddUp) {
  const DenseTensor x = Counting({4});
  for (const std::vector<int64_t>& extents : std::vector<std::vector<int64_t>>{
           {}, {1, 2}, {3, 2}, {-1, -1}, {5, -1}, {6, -2}, {INT64_MAX, INT64_MAX, 6}}) {
    LODEN_EXPECT_ERROR(x.Split(0, extents), kInvalidArgument,
                       StrCat("of shape [4] into [", StrJoin(extents), ']'));
  }
  LODEN_EXPECT_ERROR(x.Split(1, {4}), kOutOfRange, "axis 1");
}

TEST(Chunk, AlwaysGivesThatManyPieces) {
  EXPECT_THAT(Counting({5}).Chunk(0, 3),
              ElementsAre(TensorEq({0, 1}), TensorEq({2, 3}), TensorEq({4})));
  EXPECT_THAT(Counting({1}).Chunk(0, 2), ElementsAre(TensorEq({0}), TensorEq({})));
  LODEN_EXPECT_ERROR(Counting({5}).Chunk(0, 0), kInvalidArgument, "into 0 pieces");
  LODEN_EXPECT_ERROR(Counting({5}).Chunk(0, INT64_MAX), kOutOfRange, "above the limit");
}

TEST(Reinterpret, KeepsTheBytes) {
  EXPECT_THAT(FromVector<float>({1}, {}).Reinterpret(kInt32), TensorEq({0x3f800000}));
  const DenseTensor bytes = Counting({3, 8}, kUInt8).Slice(0, 0, 3, 2).Slice(1, 2, 6);
  const DenseTensor pairs = bytes.Reinterpret(kUInt16);
  EXPECT_THAT(pairs, TensorEq({0x0302, 0x0504, 0x1312, 0x1514}).WithShape({2, 2}));
  EXPECT_THAT(pairs.Reinterpret(kUInt8), TensorEq(bytes));
  EXPECT_TRUE(pairs.IsAliasOf(bytes));
  EXPECT_THAT(bytes.Transpose().Reinterpret(kInt8), TensorClose(bytes.Transpose()));
  EXPECT_EQ(Counting({3, 0}, kInt8).Reinterpret(kInt32).shape(), (Shape{3, 0}));
}

TEST(Reinterpret, NeedsWholeAlignedElements) {
  const DenseTensor bytes = Counting({2, 5}, kUInt8);
  for (const DenseTensor& x :
       {bytes, bytes.Slice(1, 0, 4), bytes.Select(1, 0), bytes.Select(0, 0).Slice(0, 1, 5),
        bytes.Select(0, 0).Select(0, 0)}) {
    LODEN_EXPECT_ERROR(x.Reinterpret(kInt16), kInvalidArgument, StrCat("uint8", x.shape()));
  }
}

TEST(Reinterpret, CannotMakeABoolThatIsNeitherTrueNorFalse) {
  LODEN_EXPECT_ERROR(Counting({3}, kUInt8).Reinterpret(kBool), kInvalidArgument, "Cast()");
  const DenseTensor bytes = Counting({2}, kBool).Reinterpret(kUInt8);
  EXPECT_THAT(bytes, TensorEq({0, 1}));
  LODEN_EXPECT_ERROR(bytes.HostWrite<uint8_t>(), kFailedPrecondition, "read-only");
  EXPECT_TRUE(Counting({2}).ReadOnly().Reinterpret(kInt8).storage().read_only());
}

LODEN_TEST(SelectedRows, PrintTheirNumbersAndValues) {
  const SelectedRows sparse({2, 0}, Counting({2, 2}), 5);
  EXPECT_EQ(sparse.shape(), (Shape{5, 2}));
  EXPECT_EQ(StrCat(To(ctx(), sparse)), "rows [2, 0] of 5:\n[[0, 1],\n [2, 3]]");
  EXPECT_EQ(StrCat(To(Context("meta"), sparse)), "rows of 5:\nfloat32[2, 2]");
  EXPECT_EQ(StrCat(SelectedRows()), "rows [] of 0:\n[]");
  EXPECT_THAT(StrCat(SelectedRows(MixedVector<int64_t>(2000), Zeros(ctx(), {2000}), 1)),
              testing::StartsWith("rows [0, 0, 0, ..., 0, 0, 0] of 1:"));
}

TEST(SelectedRows, NeedARowForEachNumber) {
  LODEN_EXPECT_ERROR(SelectedRows({1}, Counting({2, 2}), 5), kInvalidArgument, "shape [2, 2]");
  LODEN_EXPECT_ERROR(SelectedRows({1}, Counting({1}), -1), kInvalidArgument, "height -1");
}

}  // namespace
}  // namespace loden::test

#include "loden/framework/lod_tensor.h"
#include "loden/tests/core/support.h"
#include "loden/tests/kit/places.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

LODEN_SUITE_ON_EVERY_BACKEND(Printing);

TEST_P(Printing, NestsAndAlignsAsNumPyDoes) {
  const Context ctx(place());
  EXPECT_EQ(StrCat(TensorOf(ctx, {1.5}, Shape())), "1.5");
  EXPECT_EQ(StrCat(Zeros(ctx, {2, 0})), "[]");
  EXPECT_EQ(StrCat(TensorOf(ctx, {1, -20, 3, 4}, {2, 2}).Transpose()),
            "[[  1,   3],\n [-20,   4]]");
  EXPECT_EQ(StrCat(TensorOf(ctx, Iota(4), {2, 2, 1})), "[[[0],\n  [1]],\n\n [[2],\n  [3]]]");
}

TEST_P(Printing, UsesTheFewestDigitsOfEachDtype) {
  const Context ctx(place());
  EXPECT_EQ(StrCat(TensorOf(ctx, {1, 0}, DataType::kBool)), "[ true, false]");
  EXPECT_EQ(StrCat(TensorOf(ctx, {65, -1}, DataType::kInt8)), "[65, -1]");
  for (const DataType dtype : kFloatTypes) {
    EXPECT_EQ(StrCat(TensorOf(ctx, {0.1, -kNan, -kInf}, dtype)), "[ 0.1,  nan, -inf]") << dtype;
  }
}

TEST_P(Printing, ShowsTheCornersOfALargeTensor) {
  EXPECT_EQ(StrCat(TensorOf(Context(place()), Iota(2000), {2, 1000})),
            "[[   0,    1,    2, ...,  997,  998,  999],\n"
            " [1000, 1001, 1002, ..., 1997, 1998, 1999]]");
}

TEST_P(Printing, GivesEachSequenceAList) {
  const Context ctx(place());
  const DenseTensor values = TensorOf(ctx, Iota(4));
  EXPECT_EQ(StrCat(LoDTensor(values, LoD::FromLengths({{2, 0, 1}, {3, 0, 1}}))),
            "[[[0, 1, 2],\n  []],\n [],\n [[3]]]");
  EXPECT_EQ(StrCat(LoDTensor(values, LoD())), "[0, 1, 2, 3]");
  EXPECT_EQ(StrCat(LoDTensor(Zeros(ctx, {0}), LoD::FromLengths({{}}))), "[]");
}

TEST(PrintingCosts, ManySequencesAtAnyLevelAreCutShort) {
  const LoD lod = LoD::FromLengths({std::vector<int64_t>(2000), {}});
  EXPECT_EQ(StrCat(LoDTensor(DenseTensor(), lod)), "[[],\n [],\n [],\n ...,\n [],\n [],\n []]");
}

TEST(PrintingCosts, OnlyWhatIsShownIsDownloaded) {
  const DenseTensor large = Zeros(Context("sim"), {500, 500});
  const Meter meter;
  StrCat(large);
  EXPECT_EQ(meter.Read().downloaded_bytes, 36 * sizeof(float));
}

TEST(PrintingCosts, MetaShowsTheShape) {
  EXPECT_EQ(StrCat(Empty(Context("meta"), {2, 3})), "float32[2, 3]");
}

}  // namespace
}  // namespace loden::test

// Inputs at the edges of what the dense operators take.

#include "loden/loden.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

LODEN_TEST(Edges, LayerNormOfEqualElementsIsZero) {
  for (const Shape& shape : {Shape{1, 7}, Shape{40, 41}, Shape{3, 1001}}) {
    for (const double value : {0.1, 1000.0, -1e6}) {
      EXPECT_THAT(LayerNorm(ctx(), Full(ctx(), shape, value)), TensorEq(Doubles(shape.numel())));
    }
  }
}

LODEN_TEST(Edges, HugeEmptyTensorsTakeNoTime) {
  for (const Shape& shape : {Shape{int64_t{1} << 40, 0}, Shape{0, int64_t{1} << 40}}) {
    EXPECT_EQ(Softmax(ctx(), Empty(ctx(), shape)).shape(), shape);
    EXPECT_EQ(LayerNorm(ctx(), Empty(ctx(), shape)).shape(), shape);
  }
}

LODEN_TEST(Edges, RowWiseOperatorsRefuseTheRaggedAxis) {
  const LoDTensor x(Full(ctx(), {4, 1}, 1), LoD::FromLengths({{1, 3}}));
  LODEN_EXPECT_ERROR(Softmax(ctx(), x, 0), kInvalidArgument, "runs across its sequences");
  LODEN_EXPECT_ERROR(LogSoftmaxGrad(ctx(), x, x, -2), kInvalidArgument,
                     "runs across its sequences");
}

LODEN_TEST(Edges, OutputsThatOverlapEachOtherAreRefused) {
  const DenseTensor x = Full(ctx(), {3, 4}, 1);
  const DenseTensor room = Zeros(ctx(), {3, 4});
  const DenseTensor row = room.Select(0, 0);
  LODEN_EXPECT_ERROR(LayerNormGrad(ctx(), x, x, {}, 1e-5, {}, row, row), kInvalidArgument,
                     "overlap");
  LODEN_EXPECT_ERROR(LayerNormGrad(ctx(), x, x, {}, 1e-5, room, row), kInvalidArgument, "overlap");
  const SelectedRows gradient({0}, Full(ctx(), {1, 2}, 1), 4);
  LODEN_EXPECT_ERROR(SparseAdagrad(ctx(), room.Slice(0, 0, 2).Transpose(),
                                   room.Slice(0, 1, 3).Transpose(), gradient, 1),
                     kInvalidArgument, "overlap");
  EXPECT_THAT(room, TensorEq(Doubles(12)));
}

LODEN_TEST(Edges, RankingByNameChecksItsCounts) {
  const DenseTensor keys = Zeros(ctx(), {5}, DataType::kUInt32);
  const Operator& rank = Operator::Get("rank_keys");
  LODEN_EXPECT_ERROR(rank.Call(ctx(), {keys, 6, LoD(), LoD()}), kOutOfRange, "cannot pick 6 of 5");
  LODEN_EXPECT_ERROR(
      rank.Call(ctx(), {keys, 3, LoD::FromLengths({{1, 4}}), LoD::FromLengths({{2, 3}})}),
      kInvalidArgument, "cannot pick");
}

LODEN_TEST(Edges, IntegerRowsCanBeLookedUpAndPicked) {
  const DenseTensor table = TensorOf(ctx(), {10, 20, 30}, DataType::kInt32);
  EXPECT_THAT(Embedding(ctx(), table, TensorOf(ctx(), {2, 0}, DataType::kInt64)),
              TensorEq({30, 10}));
  const LoDTensor x(table, LoD::FromLengths({{2, 0, 1}}));
  EXPECT_THAT(SequencePool(ctx(), x, Pool::kLast, -1), TensorEq({20, -1, 30}));
  LODEN_EXPECT_ERROR(SequencePool(ctx(), x, Pool::kMean), kInvalidArgument, "first or last");
  LODEN_EXPECT_ERROR(SequencePool(ctx(), x, Pool::kLast, 0.5), kInvalidArgument, "0.5");
}

}  // namespace
}  // namespace loden::test

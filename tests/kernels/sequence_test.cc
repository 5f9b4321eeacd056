#include <algorithm>
#include <cmath>
#include <numeric>

#include "awkward_sizes.h"
#include "loden/loden.h"
#include "loden/tests/core/support.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/targets.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

using Lengths = std::vector<int64_t>;

constexpr DataType kFloat = DataType::kFloat32;
constexpr std::array kModes = {Pool::kSum, Pool::kMean,  Pool::kSqrt, Pool::kMax,
                               Pool::kMin, Pool::kFirst, Pool::kLast};
constexpr double kPad = -7;

double PlainPool(const Doubles& column, Pool mode) {
  const double sum = std::accumulate(column.begin(), column.end(), 0.0);
  const auto length = static_cast<double>(column.size());
  const std::array results = {sum,
                              sum / length,
                              sum / std::sqrt(length),
                              std::ranges::max(column),
                              std::ranges::min(column),
                              column.front(),
                              column.back()};
  return results.at(static_cast<size_t>(mode));
}

Expected PlainPool(const DenseTensor& rows, const LoD& lod, Pool mode) {
  const Doubles values = ValuesOf(rows);
  const int64_t width = rows.shape().Product(1, rows.rank());
  const bool adds = mode <= Pool::kSqrt;
  Expected pooled{rows.shape().dims().Without(0).With(0, lod.sequence_count())};
  Doubles column;
  for (int64_t i = 0; i < pooled.shape.numel(); ++i) {
    column.clear();
    for (int64_t row = lod.offsets()[i / width]; row < lod.offsets()[i / width + 1]; ++row) {
      column.push_back(values[row * width + i % width]);
    }
    pooled.values.push_back(column.empty() ? kPad : PlainPool(column, mode));
    for (double& value : column) value = std::abs(value);
    pooled.scales.push_back(adds && !column.empty() ? PlainPool(column, mode) : 0);
  }
  return pooled;
}

DenseTensor PlainEmbedding(const DenseTensor& table, const std::vector<int64_t>& ids,
                           std::optional<int64_t> padding_id) {
  const Doubles entries = ValuesOf(table);
  const int64_t width = table.extent(1);
  Doubles rows;
  for (const int64_t id : ids) {
    for (int64_t j = 0; j < width; ++j)
      rows.push_back(id == padding_id ? 0 : entries[id * width + j]);
  }
  return TensorOf(Context(), rows, {std::ssize(ids), width}, table.dtype());
}

std::vector<int64_t> RandomBelow(int64_t limit, int64_t count) {
  Random random(count);
  std::vector<int64_t> numbers(count);
  for (int64_t& number : numbers) number = static_cast<int64_t>(random.Below(limit));
  return numbers;
}

void ExpectEveryModeToPool(const Context& ctx, const DenseTensor& rows, const LoD& lod) {
  const DenseTensor on_host = To(Context(), rows);
  for (const Pool mode : kModes) {
    const LoDTensor pooled = SequencePool(ctx, {rows, lod}, mode, kPad);
    EXPECT_EQ(pooled.dtype(), rows.dtype());
    EXPECT_TRUE(IsClose(pooled.values(), PlainPool(on_host, lod, mode)))
        << Value(mode) << " of " << rows.shape() << " with strides " << rows.strides();
  }
}

LODEN_SUITE_ON_EVERY_TARGET(Sequences);

TEST_P(Sequences, PoolGivesPaddlesValues) {
  const LoDTensor x(TensorOf(ctx(), {1, 3, 2, 5, 4}), LoD::FromLengths({{2, 0, 3}}));
  const auto expect = [&](const char* mode, const Doubles& values) {
    const Values pooled = Operator::Get("sequence_pool").Call(ctx(), {x, mode, -1});
    EXPECT_TRUE(IsClose(pooled[0].As<LoDTensor>().values(), {{3}, values})) << mode;
  };
  expect("sum", {4, -1, 11});
  expect("mean", {2, -1, 3.666667});
  expect("sqrt", {2.828427, -1, 6.350853});
  expect("max", {3, -1, 5});
  expect("min", {1, -1, 2});
  expect("first", {1, -1, 2});
  expect("last", {3, -1, 4});
  EXPECT_TRUE(Holds(SequencePool(ctx(), x, Pool::kMean).values().Select(0, 1), {0}));
}

TEST_P(Sequences, PoolsEveryDtypeAndWidth) {
  const LoD lod = LoD::FromLengths({{0, 1, 2, 3, 0, 0, 4, 5, 15, 16, 17, 65, 257, 0}});
  for (const DataType dtype : kFloatTypes) {
    for (const int64_t width : kWidths) {
      if (width > 200 && dtype != kFloat) continue;
      ExpectEveryModeToPool(ctx(), RandomTensor(ctx(), {lod.row_count(), width}, dtype, width),
                            lod);
    }
  }
}

TEST_P(Sequences, PoolsEveryLayoutAndRowShape) {
  const LoD lod = LoD::FromLengths({{3, 0, 300, 1}});
  const int64_t count = lod.row_count();
  const DenseTensor x = RandomTensor(ctx(), {2 * count, 4, 5}, kFloat, 1);
  const DenseTensor half = x.Slice(0, count, 2 * count);
  const DenseTensor reversed(x.storage(), kFloat, {count, 20}, {-20, 1}, 20 * count);
  for (const DenseTensor& rows :
       {half, x.Slice(0, 0, 2 * count, 2), half.Select(1, 2), half.Select(1, 2).Select(1, 1),
        half.Transpose(), reversed, x.Select(0, 0).BroadcastTo(half.shape())}) {
    ExpectEveryModeToPool(ctx(), rows, lod);
  }
}

TEST_P(Sequences, PoolsEmptyBatchesAndOnesThatAreAllEmpty) {
  for (const Lengths& lengths : {Lengths{}, Lengths(1), Lengths(5000)}) {
    for (const int64_t width : {1, 17}) {
      ExpectEveryModeToPool(ctx(), Zeros(ctx(), {0, width}), LoD::FromLengths({lengths}));
    }
  }
}

// The lengths straddle the CPU's chunks of 256 and 4,096 rows, and each level of a device's pyramid
// of 64s.
TEST_P(Sequences, PoolsHugeOnesAmongTinyOnes) {
  for (const auto& [width, huge] : {std::pair(1, 530'000), {3, 70'000}, {17, 9000}}) {
    Lengths lengths = RandomBelow(4, 3000);
    int position = 0;
    for (const int length : {127, 128, 129, 256, 257, 512, 513, huge, 4096, 4097, 8257}) {
      lengths[position += 200] = length;
    }
    const LoD lod = LoD::FromLengths({lengths});
    ExpectEveryModeToPool(ctx(), RandomTensor(ctx(), {lod.row_count(), width}, kFloat, 1), lod);
  }
}

TEST_P(Sequences, PoolKeepsTheLevelsAbove) {
  const LoDTensor x(TensorOf(ctx(), Iota(6)), LoD::FromLengths({{2, 0}, {1, 2}, {1, 2, 3}}));
  const LoDTensor once = SequencePool(ctx(), x, Pool::kSum);
  EXPECT_EQ(once.lod(), LoD::FromLengths({{2, 0}, {1, 2}}));
  const LoDTensor thrice = SequencePool(ctx(), SequencePool(ctx(), once, Pool::kSum), Pool::kMax);
  EXPECT_EQ(thrice.lod().depth(), 0);
  EXPECT_TRUE(Holds(thrice.values(), {15, 0}));
}

TEST_P(Sequences, PoolKeepsNanAndInfinities) {
  for (const DataType dtype : kFloatTypes) {
    const LoDTensor x(TensorOf(ctx(), {1, kNan, 3, kNan, -kInf, kInf, kInf, -kInf}, dtype),
                      LoD::FromLengths({{3, 1, 1, 1, 2}}));
    const auto pool = [&](Pool mode) { return SequencePool(ctx(), x, mode).values(); };
    EXPECT_TRUE(Holds(pool(Pool::kMin), {kNan, kNan, -kInf, kInf, -kInf}));
    EXPECT_TRUE(Holds(pool(Pool::kMax), {kNan, kNan, -kInf, kInf, kInf}));
    EXPECT_TRUE(Holds(pool(Pool::kMean), {kNan, kNan, -kInf, kInf, kNan}));
  }
}

TEST_P(Sequences, ANanAnywhereReachesOnlyItsOwnResult) {
  for (const auto& [length, width] : {std::pair(9001, 1), {601, 17}, {301, 129}}) {
    const Shape shape{int64_t{2} * length, width};
    for (const int row : {0, 1, 70, length / 2, length - 2, length - 1}) {
      Doubles values(shape.numel(), 1);
      values[row * width + width - 1] = kNan;
      const LoDTensor x(TensorOf(ctx(), values, shape), LoD::FromLengths({{length, length}}));
      Doubles expected(int64_t{2} * width, 1);
      expected[width - 1] = kNan;
      for (const Pool mode : {Pool::kMax, Pool::kMin}) {
        EXPECT_TRUE(Holds(SequencePool(ctx(), x, mode).values(), expected)) << "row " << row;
      }
    }
  }
}

TEST_P(Sequences, TiesBetweenZerosEndAlikeOnEveryBackend) {
  for (const double zero : {0.0, -0.0}) {
    Doubles values(37, -zero);
    values[0] = zero;
    const LoDTensor x(TensorOf(ctx(), values), LoD::FromLengths({{37}}));
    for (const Pool mode : {Pool::kMax, Pool::kMin}) {
      EXPECT_EQ(StrCat(SequencePool(ctx(), x, mode)), "[0]");
    }
  }
}

TEST_P(Sequences, EmbedsEveryDtypeWidthAndLayout) {
  const std::vector<int64_t> ids = RandomBelow(11, 300);
  const DenseTensor wide_ids = To(ctx(), FromVector(ids));
  const DenseTensor narrow_ids = Scattered(ctx(), Cast(ctx(), wide_ids, DataType::kInt32));
  for (const DataType dtype : kFloatTypes) {
    for (const int64_t width : kWidths) {
      const DenseTensor table = RandomTensor(ctx(), {11, width + 1}, dtype, 1).Slice(1, 0, width);
      ASSERT_TRUE(
          Holds(Embedding(ctx(), table, wide_ids), ValuesOf(PlainEmbedding(table, ids, {}))));
      ASSERT_TRUE(Holds(Embedding(ctx(), Scattered(ctx(), table), narrow_ids, 3),
                        ValuesOf(PlainEmbedding(table, ids, 3))));
    }
  }
}

TEST_P(Sequences, AnEmbeddingHasTheShapeOfItsIdsAndThenARows) {
  const DenseTensor table = Zeros(ctx(), {3, 4, 5});
  const auto shape_for = [&](const Shape& ids) {
    return Embedding(ctx(), table, Zeros(ctx(), ids, DataType::kInt64)).shape();
  };
  EXPECT_EQ(shape_for({}), Shape({4, 5}));
  EXPECT_EQ(shape_for({0}), Shape({0, 4, 5}));
  EXPECT_EQ(shape_for({2, 7}), Shape({2, 7, 4, 5}));
}

TEST_P(Sequences, EmbedsIntoOutputsThatBypassTheCache) {
  for (const int64_t width : {5, 128, 2049}) {
    const DenseTensor table = RandomTensor(ctx(), {50, width}, DataType::kFloat64, 1);
    const std::vector<int64_t> ids = RandomBelow(50, kStreamedBytes / 8 / width + 1);
    EXPECT_TRUE(Holds(Embedding(ctx(), table, To(ctx(), FromVector(ids)), 0),
                      ValuesOf(PlainEmbedding(table, ids, 0))));
  }
}

TEST_P(Sequences, PooledEmbeddingIsThePoolOfTheEmbedding) {
  const LoD lod = LoD::FromLengths({{2, 5}, {0, 1, 2, 5, 0, 258, 13}});
  const std::vector<int64_t> ids = RandomBelow(11, lod.row_count());
  const LoDTensor ragged = To(ctx(), LoDTensor(FromVector(ids), lod));
  for (const DataType dtype : kFloatTypes) {
    for (const int64_t width : kWidths) {
      if (width > 200 && dtype != kFloat) continue;
      const DenseTensor table = RandomTensor(ctx(), {11, width}, dtype, 1);
      for (const std::optional<int64_t> padding_id : {std::optional<int64_t>(), {ids[0]}}) {
        const DenseTensor rows = PlainEmbedding(table, ids, padding_id);
        for (const Pool mode : kModes) {
          const LoDTensor pooled = PooledEmbedding(ctx(), table, ragged, mode, kPad, padding_id);
          ASSERT_EQ(pooled.lod(), lod.WithoutLastLevel());
          ASSERT_TRUE(IsClose(pooled.values(), PlainPool(rows, lod, mode))) << Value(mode);
        }
      }
    }
  }
}

TEST_P(Sequences, BadIdsAreThrownByTheNextWaitAtTheLatest) {
  const DenseTensor table = Zeros(ctx(), {4, 3});
  for (const int64_t bad : {int64_t{4}, int64_t{-1}, INT64_MIN, INT64_MAX}) {
    for (const int64_t count : {1, 70'001}) {
      std::vector<int64_t> ids(count);
      ids[count - 1] = bad;
      const LoDTensor x = To(ctx(), LoDTensor(FromVector(ids), LoD::FromLengths({{count}})));
      const std::string message = StrCat("embedding: index ", bad, " is out of range for 4 rows");
      LODEN_EXPECT_ERROR(ValuesOf(Embedding(ctx(), table, x).values()), kOutOfRange, message);
      for (const Pool mode : {Pool::kSum, Pool::kFirst}) {
        LODEN_EXPECT_ERROR(ValuesOf(PooledEmbedding(ctx(), table, x, mode).values()), kOutOfRange,
                           "pooled_" + message);
      }
    }
  }
  const DenseTensor zero = Zeros(ctx(), {1}, DataType::kInt32);
  LODEN_EXPECT_ERROR(ValuesOf(Embedding(ctx(), table.Slice(0, 0, 0), zero)), kOutOfRange, "0 rows");
  EXPECT_TRUE(Holds(Embedding(ctx(), table, zero), {0, 0, 0}));
}

TEST_P(Sequences, ErrorsNameTheOperatorAndTheValues) {
  const DenseTensor table = Zeros(ctx(), {4, 3});
  const DenseTensor ids = Zeros(ctx(), {2, 2}, DataType::kInt64);
  const LoD lod = LoD::FromLengths({{2}});
  LODEN_EXPECT_ERROR(SequencePool(ctx(), {table, LoD()}, Pool::kSum), kInvalidArgument,
                     "sequence_pool: the input has no sequences");
  LODEN_EXPECT_ERROR(Embedding(ctx(), table, table), kInvalidArgument,
                     "embedding: indices must be int32 or int64, not float32");
  LODEN_EXPECT_ERROR(Embedding(ctx(), table, ids, 4), kOutOfRange, "embedding: padding id 4");
  LODEN_EXPECT_ERROR(Embedding(ctx(), Zeros(ctx(), {}), ids), kInvalidArgument, "rank 0");
  LODEN_EXPECT_ERROR(Embedding(ctx(), table, To(Context("sim:1"), ids)), kInvalidArgument, "sim:1");
  LODEN_EXPECT_ERROR(PooledEmbedding(ctx(), table, {ids, lod}, Pool::kSum), kInvalidArgument,
                     "pooled_embedding: ids must have one axis, not shape [2, 2]");
}

TEST_P(Sequences, DocumentsPoolToSentencesAndThenToOneRowEach) {
  const DenseTensor table = TensorOf(ctx(), {0, 0, 6, -6, 12, -12}, {3, 2});
  const LoDTensor ids(FromVector<int64_t>({0, 1, 2, 2, 2, 1, 1, 0, 1}),
                      LoD::FromLengths({{2, 1}, {3, 4, 2}}));
  const TransferCounts before = CountTransfers();
  const LoDTensor words = Embedding(ctx(), table, To(ctx(), ids));
  const LoDTensor sentences = SequencePool(ctx(), words, Pool::kMean);
  EXPECT_EQ(StrCat(SequencePool(ctx(), sentences, Pool::kMax)), "[[ 9, -6],\n [ 3, -3]]");
  EXPECT_EQ(CountTransfers().uploads - before.uploads, ctx().place().is_cpu() ? 0 : 3);
}

TEST(SequencesOnADevice, NothingWaitsUntilTheResultIsRead) {
  const Context ctx = Context("sim").WithNewStream();
  const LoDTensor ids(FromVector<int32_t>({1, 1, 0}), LoD::FromLengths({{2}, {2, 1}}));
  sim::Gate gate(ctx.stream());
  const LoDTensor words = Embedding(ctx, TensorOf(ctx, {1, 2}, {2, 1}), To(ctx, ids));
  const DenseTensor top =
      SequencePool(ctx, SequencePool(ctx, words, Pool::kSum), Pool::kMax).values();
  const DenseTensor result = Sum(ctx, MatMul(ctx, L2Normalize(ctx, top), Add(ctx, top, top)));
  gate.Open();
  EXPECT_TRUE(Holds(result, {8}));
}

}  // namespace
}  // namespace loden::test

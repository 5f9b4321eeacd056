// The gradients of pooling and of embedding, and the weighted embedding.

#include <algorithm>
#include <cmath>

#include "loden/loden.h"
#include "loden/tests/kernels/sequence/batches.h"

namespace loden::test {
namespace {

using PaddingId = std::optional<int64_t>;
using testing::ElementsAre;

constexpr DataType kLong = DataType::kInt64;
constexpr int64_t kHeight = 11;
constexpr std::array kModes = {Pool::kSum, Pool::kMean,  Pool::kSqrt, Pool::kMax,
                               Pool::kMin, Pool::kFirst, Pool::kLast};

Array PlainPoolGrad(const Array& dy, const Array& x, const LoD& lod, Pool mode) {
  Array dx = Array::Zeros(x.shape);
  for (const Column& at : ColumnsOf(lod, x.shape)) {
    const double slope = dy.values[at.cell];
    if (mode <= Pool::kSqrt) {
      const auto length = static_cast<double>(at.length);
      const double divisor = mode == Pool::kSum    ? 1
                             : mode == Pool::kMean ? length
                                                   : std::sqrt(length);
      for (int64_t i = 0; i < at.length; ++i) dx.values[at[i]] = slope / divisor;
    } else if (at.length > 0) {
      const Doubles column = at.Of(x);
      const auto chosen = mode == Pool::kMax     ? std::ranges::max_element(column)
                          : mode == Pool::kMin   ? std::ranges::min_element(column)
                          : mode == Pool::kFirst ? column.begin()
                                                 : column.end() - 1;
      dx.values[at[chosen - column.begin()]] = slope;
    }
  }
  return dx;
}

Array PlainLookUp(const Array& table, const Array& ids, PaddingId padding_id) {
  Array rows = ZerosWithRows(table.shape, ids.shape.numel());
  const int64_t width = table.shape.Product(1, table.shape.rank());
  for (int64_t i = 0; i < rows.shape.numel(); ++i) {
    const auto id = static_cast<int64_t>(ids.values[i / width]);
    if (id != padding_id) rows.values[i] = table.values[id * width + i % width];
  }
  return rows;
}

Array WithoutPadding(const Array& rows, const Array& ids, PaddingId padding_id) {
  const int64_t width = rows.shape.Product(1, rows.shape.rank());
  Doubles kept;
  int64_t count = 0;
  for (int64_t i = 0; i < ids.shape.numel(); ++i) {
    if (static_cast<int64_t>(ids.values[i]) == padding_id) continue;
    kept.insert(kept.end(), rows.values.begin() + i * width, rows.values.begin() + (i + 1) * width);
    ++count;
  }
  return {ZerosWithRows(rows.shape, count).shape, kept};
}

void ExpectRowsOf(const SelectedRows& gradient, const LoDTensor& ids, PaddingId padding_id) {
  const Array all = ArrayOf(ids.values());
  EXPECT_EQ(Doubles(gradient.rows().begin(), gradient.rows().end()),
            WithoutPadding(all, all, padding_id).values);
  EXPECT_EQ(gradient.height(), kHeight);
}

void CheckPoolGrad(const Context& ctx, const Batch& batch, std::span<const Pool> modes) {
  const Values inputs = {batch.RowEach(ctx, 1), batch.Ragged(ctx, 2)};
  for (const Pool mode : modes) {
    const auto plain = [&](const Array& dy, const Array& x) {
      return PlainPoolGrad(dy, x, batch.lod, mode);
    };
    ASSERT_TRUE(Agrees(ctx, Subject("sequence_pool_grad", {{"mode", mode}}), plain, inputs))
        << Value(mode) << " of " << batch;
  }
}

LODEN_TEST(SequencePoolGrad, GivesPaddlesValues) {
  const LoDTensor x(TensorOf(ctx(), {1, 3, 2, 5, 4}), LoD::FromLengths({{2, 0, 3}}));
  EXPECT_THAT(SequencePoolGrad(ctx(), TensorOf(ctx(), {10, 20, 30}), x, Pool::kMax),
              TensorEq({0, 10, 0, 30, 0}).WithLoD(x.lod()));
}

LODEN_TEST(SequencePoolGrad, MatchesItsReference) {
  for (const Batch& batch : AwkwardBatches()) CheckPoolGrad(ctx(), batch, kModes);
}

LODEN_TEST(SequencePoolGrad, GoesToTheFirstNanOrElseTheFirstOfATie) {
  for (const DataType dtype : kFloatTypes) {
    const LoDTensor x(
        TensorOf(ctx(), {kInf, kNan, -kInf, kNan, -0.0, 0, -kInf, -kInf, kInf, kInf}, dtype),
        LoD::FromLengths({{4, 2, 2, 2}}));
    for (const Pool mode : {Pool::kMax, Pool::kMin}) {
      EXPECT_THAT(SequencePoolGrad(ctx(), TensorOf(ctx(), {1, 2, kInf, kNan}, dtype), x, mode),
                  TensorEq({0, 1, 0, 0, 2, 0, kInf, 0, kNan, 0}));
    }
  }
}

TEST(SequencePoolGrad, FindsAPositionThatFloat32CannotHold) {
  constexpr int64_t kPosition = (1 << 24) + 1;
  const Context ctx;
  const DenseTensor x = Zeros(ctx, {kPosition + 2}, DataType::kBFloat16);
  Fill(ctx, x.Select(0, kPosition), 1);
  const LoDTensor dx = SequencePoolGrad(ctx, TensorOf(ctx, {3}, x.dtype()),
                                        {x, LoD::FromLengths({{x.numel()}})}, Pool::kMax);
  EXPECT_THAT(dx.values().Slice(0, kPosition - 1, x.numel()), TensorEq({0, 3, 0}));
}

LODEN_TEST(EmbeddingGrad, HasARowForEachIdButThePadding) {
  const DenseTensor dy = TensorOf(ctx(), Iota(6), {3, 2});
  const DenseTensor ids = TensorOf(ctx(), {2, 0, 2}, kLong);
  const SelectedRows all = EmbeddingGrad(ctx(), dy, ids, 3);
  EXPECT_THAT(all.rows(), ElementsAre(2, 0, 2));
  EXPECT_TRUE(all.values().IsAliasOf(dy));
  const SelectedRows some = EmbeddingGrad(ctx(), dy, ids, 3, 2);
  EXPECT_THAT(some.rows(), ElementsAre(0));
  EXPECT_THAT(some.values(), TensorEq({2, 3}).WithShape({1, 2}));
}

LODEN_TEST(EmbeddingGrad, TakesIdsOfAnyShape) {
  const DenseTensor table = RandomTensor(ctx(), {50, 2}, DataType::kFloat64, 1);
  for (const Shape& shape : std::vector<Shape>{{}, {0}, {2, 0}, {2, 3}}) {
    const DenseTensor ids = Scattered(ctx(), RandomTensor(ctx(), shape, DataType::kInt32, 2));
    const Doubles all = ValuesOf(ids);
    for (const PaddingId padding_id : {PaddingId(), PaddingId(all.empty() ? 0 : all[0])}) {
      const auto backward = [&](const Context& ctx, const DenseTensor& dy, const DenseTensor&,
                                const DenseTensor&) {
        return EmbeddingGrad(ctx, Scattered(ctx, dy), ids, 50, padding_id);
      };
      EXPECT_TRUE(MatchesNumericGradient(ctx(), Subject("embedding", {{"padding_id", padding_id}}),
                                         backward, {table, ids}));
    }
  }
}

// So few rows make many ties.
LODEN_TEST(PooledEmbeddingGrad, MatchesItsReference) {
  size_t turn = 0;
  for (const Batch& batch : AwkwardBatches()) {
    const DenseTensor dy = batch.RowEach(ctx(), 1);
    const DenseTensor table = batch.Dense(ctx(), kHeight, 2);
    const LoDTensor ids = batch.Ids(ctx(), kHeight);
    for (const PaddingId padding_id : {PaddingId(), PaddingId(3)}) {
      const Pool mode = kModes.at(turn++ % kModes.size());
      const auto plain = [&](const Array& slopes, const Array& entries, const Array& numbers) {
        const Array rows = PlainLookUp(entries, numbers, padding_id);
        return WithoutPadding(PlainPoolGrad(slopes, rows, batch.lod, mode), numbers, padding_id);
      };
      const Subject subject("pooled_embedding_grad", {{"mode", mode}, {"padding_id", padding_id}});
      ASSERT_TRUE(Agrees(ctx(), subject, plain, {dy, table, ids}))
          << Value(mode) << " of " << batch;
      ExpectRowsOf(PooledEmbeddingGrad(ctx(), dy, table, ids, mode, padding_id), ids, padding_id);
    }
  }
}

void CheckWeighted(const Context& ctx, const Batch& batch, PaddingId padding_id) {
  const auto forward = [&](const Array& table, const Array& ids, const Array& weights) {
    const Array rows = PlainLookUp(table, ids, padding_id);
    Array y = ZerosWithRows(rows.shape, batch.lod.sequence_count());
    y.scales = y.values;
    for (const Column& at : ColumnsOf(batch.lod, rows.shape)) {
      for (int64_t i = 0; i < at.length; ++i) {
        const double term = rows.values[at[i]] * weights.values[at[i] / at.width];
        y.values[at.cell] += term;
        y.scales[at.cell] += std::abs(term);
      }
    }
    return y;
  };
  const auto backward = [&](const Array& dy, const Array& table, const Array& ids,
                            const Array& weights) {
    const Array rows = PlainLookUp(table, ids, padding_id);
    Array drows = rows;
    Array dweights = Array::Zeros(weights.shape);
    dweights.scales = dweights.values;
    for (const Column& at : ColumnsOf(batch.lod, rows.shape)) {
      for (int64_t i = 0; i < at.length; ++i) {
        const int64_t row = at[i] / at.width;
        drows.values[at[i]] = dy.values[at.cell] * weights.values[row];
        dweights.values[row] += dy.values[at.cell] * rows.values[at[i]];
        dweights.scales[row] += std::abs(dy.values[at.cell] * rows.values[at[i]]);
      }
    }
    return std::tuple(WithoutPadding(drows, ids, padding_id), dweights);
  };
  SCOPED_TRACE(StrCat(batch));
  const DenseTensor dy = batch.RowEach(ctx, 1);
  const DenseTensor table = batch.Dense(ctx, kHeight, 2);
  const LoDTensor ids = batch.Ids(ctx, kHeight);
  const DenseTensor weights =
      Batch{batch.lod, {}, batch.dtype, batch.layout}.Ragged(ctx, 3).values();
  const Subject::Attributes padding = {{"padding_id", padding_id}};
  ASSERT_TRUE(
      Agrees(ctx, Subject("weighted_pooled_embedding", padding), forward, {table, ids, weights}));
  ASSERT_TRUE(Agrees(ctx, Subject("weighted_pooled_embedding_grad", padding), backward,
                     {dy, table, ids, weights}));
  EXPECT_EQ(WeightedPooledEmbedding(ctx, table, ids, weights).lod(), batch.lod.WithoutLastLevel());
  ExpectRowsOf(std::get<0>(WeightedPooledEmbeddingGrad(ctx, dy, table, ids, weights, padding_id)),
               ids, padding_id);
}

LODEN_TEST(WeightedPooledEmbedding, MatchesItsReference) {
  int turn = 0;
  for (const Batch& batch : AwkwardBatches())
    CheckWeighted(ctx(), batch, turn++ % 3 == 0 ? PaddingId(3) : PaddingId());
}

TEST(Pooling, GradientsAreWrittenPastTheCache) {
  CheckPoolGrad(Context(), StreamedBatch(), std::array{Pool::kMean, Pool::kMax, Pool::kLast});
  CheckWeighted(Context(), StreamedBatch(), {});
}

// The gradient's operator takes `dy` as a dense tensor.
testing::AssertionResult HasGradient(const Context& ctx, const std::string& name,
                                     const Subject::Attributes& attributes, const Values& inputs) {
  const auto backward = [&](const Context& /*same*/, const Values& given) {
    Values arguments = given;
    arguments[0] = ElementsOf(given[0]);
    return Operator::Get(name + "_grad")
        .Call(ctx, arguments, std::vector<NamedValue>(attributes.begin(), attributes.end()));
  };
  return MatchesNumericGradient(ctx, Subject(name.c_str(), attributes), backward, inputs);
}

LODEN_TEST(Pooling, GradientsMatchDifferences) {
  for (const Batch& batch : GradientBatches()) {
    const DenseTensor table = batch.Dense(ctx(), 4, 1);
    const LoDTensor ids = batch.Ids(ctx(), 4);
    for (const Pool mode : kModes) {
      EXPECT_TRUE(HasGradient(ctx(), "sequence_pool", {{"mode", mode}}, {batch.Ragged(ctx(), 1)}));
      EXPECT_TRUE(HasGradient(ctx(), "pooled_embedding", {{"mode", mode}, {"padding_id", 3}},
                              {table, ids}));
    }
    const DenseTensor weights = RandomTensor(ctx(), ids.values().shape(), batch.dtype, 2);
    EXPECT_TRUE(HasGradient(ctx(), "weighted_pooled_embedding", {{"padding_id", 3}},
                            {table, ids, weights}));
  }
}

LODEN_TEST(Embedding, ABadIdIsAnErrorOfEveryOperator) {
  const DenseTensor table = Zeros(ctx(), {4, 3});
  const DenseTensor dy = Zeros(ctx(), {2, 3});
  for (const auto& [bad, count] :
       {std::pair<int64_t, int64_t>(4, 2), {-1, 2}, {INT64_MIN, 2}, {INT64_MAX, 30'000}}) {
    std::vector<int64_t> numbers(count);
    numbers.back() = bad;
    const LoDTensor ids =
        To(ctx(), LoDTensor(FromVector(numbers), LoD::FromLengths({{count - 1, 1}})));
    const DenseTensor weights = Zeros(ctx(), {count});
    const std::string cause = StrCat(": index ", bad, " is out of range for 4 rows");
    const auto expect_error = [&](const std::string& name, const Values& arguments) {
      LODEN_EXPECT_ERROR((Operator::Get(name).Call(ctx(), arguments), ctx().Synchronize()),
                         kOutOfRange, name + cause);
    };
    expect_error("weighted_pooled_embedding", {table, ids, weights});
    expect_error("embedding_grad", {Zeros(ctx(), {count, 3}), ids.values(), 4});
    expect_error("embedding_grad", {Zeros(ctx(), {count, 3}), ids.values(), 4, 1});
    expect_error("pooled_embedding_grad", {dy, table, ids, Pool::kSum});
    expect_error("pooled_embedding_grad", {dy, table, ids, Pool::kMax});
    expect_error("weighted_pooled_embedding_grad", {dy, table, ids, weights});
  }
}

LODEN_TEST(Pooling, ErrorsNameTheOperatorAndTheValues) {
  const DenseTensor table = Zeros(ctx(), {4, 3});
  const DenseTensor dy = Zeros(ctx(), {2, 3});
  const LoDTensor x(table, LoD::FromLengths({{3, 1}}));
  const LoDTensor ids(Zeros(ctx(), {4}, kLong), x.lod());
  LODEN_EXPECT_ERROR(SequencePoolGrad(ctx(), table, x, Pool::kSum), kInvalidArgument,
                     "sequence_pool_grad: 'dy' has shape [4, 3], not [2, 3]");
  LODEN_EXPECT_ERROR(SequencePoolGrad(ctx(), dy, {table, LoD()}, Pool::kSum), kInvalidArgument,
                     "no sequences");
  LODEN_EXPECT_ERROR(SequencePoolGrad(ctx(), Cast(ctx(), dy, DataType::kFloat64), x, Pool::kMax),
                     kInvalidArgument, "float64");
  LODEN_EXPECT_ERROR(EmbeddingGrad(ctx(), dy, ids.values(), 4), kInvalidArgument,
                     "embedding_grad: 'dy' has shape [2, 3]");
  LODEN_EXPECT_ERROR(EmbeddingGrad(ctx(), table, ids.values(), 4, 4), kOutOfRange, "padding id 4");
  LODEN_EXPECT_ERROR(PooledEmbeddingGrad(ctx(), dy, Zeros(ctx(), {4, 2}), ids, Pool::kSum),
                     kInvalidArgument, "pooled_embedding_grad: 'dy' has shape [2, 3], not [2, 2]");
  LODEN_EXPECT_ERROR(WeightedPooledEmbedding(ctx(), table, ids, table), kInvalidArgument,
                     "weighted_pooled_embedding: 'weights' has shape [4, 3], not [4]");
  LODEN_EXPECT_ERROR(WeightedPooledEmbeddingGrad(ctx(), dy, table, ids, ids.values()),
                     kInvalidArgument, "int64");
}

}  // namespace
}  // namespace loden::test

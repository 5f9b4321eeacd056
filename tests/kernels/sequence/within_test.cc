#include <algorithm>
#include <cmath>
#include <numeric>

#include "loden/loden.h"
#include "loden/tests/kernels/sequence/batches.h"

namespace loden::test {
namespace {

constexpr DataType kLong = DataType::kInt64;
constexpr std::array kOperations = {Arithmetic::kAdd, Arithmetic::kSub, Arithmetic::kMul,
                                    Arithmetic::kDiv};

LoDTensor Ragged(const Context& ctx, const Doubles& values, const std::vector<int64_t>& lengths,
                 DataType dtype = DataType::kFloat32) {
  return {TensorOf(ctx, values, dtype), LoD::FromLengths({lengths})};
}

void CheckSoftmax(const Context& ctx, const Batch& batch) {
  const auto softmax = [&](const Array& x) {
    Array y = x;
    for (const Column& at : ColumnsOf(batch.lod, x.shape)) {
      double total = 0;
      for (const double value : at.Of(x)) total += std::exp(value);
      for (int64_t i = 0; i < at.length; ++i) y.values[at[i]] = std::exp(x.values[at[i]]) / total;
    }
    return y;
  };
  const auto slope = [&](const Array& dy, const Array& y) {
    Array dx{y.shape, y.values, y.values};
    for (const Column& at : ColumnsOf(batch.lod, y.shape)) {
      double mean = 0;
      double size = 0;
      for (int64_t i = 0; i < at.length; ++i) {
        mean += dy.values[at[i]] * y.values[at[i]];
        size += std::abs(dy.values[at[i]] * y.values[at[i]]);
      }
      for (int64_t i = 0; i < at.length; ++i) {
        dx.values[at[i]] *= dy.values[at[i]] - mean;
        dx.scales[at[i]] *= std::abs(dy.values[at[i]]) + size;
      }
    }
    return dx;
  };
  const LoDTensor x = batch.Ragged(ctx, 1);
  ASSERT_TRUE(Agrees(ctx, "sequence_softmax", softmax, {x})) << batch;
  ASSERT_TRUE(
      Agrees(ctx, "sequence_softmax_grad", slope, {batch.Ragged(ctx, 2), SequenceSoftmax(ctx, x)}))
      << batch;
}

LODEN_TEST(SequenceSoftmax, GivesPaddlesValues) {
  EXPECT_THAT(SequenceSoftmax(ctx(), Ragged(ctx(), {1, 2, 3, 7}, {3, 1})),
              TensorClose({0.0900, 0.2447, 0.6652, 1}).Within(0, 1e-4).WithLengths({{3, 1}}));
}

LODEN_TEST(SequenceSoftmax, MatchesItsReference) {
  for (const Batch& batch : AwkwardBatches()) CheckSoftmax(ctx(), batch);
}

LODEN_TEST(SequenceSoftmax, IsStableAndKeepsNanToItsOwnSequence) {
  for (const DataType dtype : kFloatTypes) {
    const LoDTensor x = Ragged(ctx(), {6e4, 6e4, -6e4, -6e4, -kInf, 0, 1, kNan, -kInf, 3},
                               {2, 2, 2, 2, 1, 1}, dtype);
    EXPECT_THAT(SequenceSoftmax(ctx(), x),
                TensorEq({0.5, 0.5, 0.5, 0.5, 0, 1, kNan, kNan, kNan, 1}));
  }
}

LODEN_TEST(SequenceSoftmax, HasTheRightGradient) {
  const auto backward = [](const Context& ctx, const LoDTensor& dy, const LoDTensor& x) {
    return SequenceSoftmaxGrad(ctx, dy, SequenceSoftmax(ctx, x));
  };
  for (const Batch& batch : GradientBatches())
    EXPECT_TRUE(
        MatchesNumericGradient(ctx(), "sequence_softmax", backward, {batch.Ragged(ctx(), 1)}));
}

// A result, and its derivatives by each operand.
std::array<double, 3> Apply(Arithmetic operation, double a, double b) {
  const std::array<std::array<double, 3>, 4> each = {
      {{a + b, 1, 1}, {a - b, 1, -1}, {a * b, b, a}, {a / b, 1 / b, -a / b / b}}};
  return each.at(static_cast<size_t>(operation));
}

Subject Forward(Arithmetic operation) {
  return [=](const Context& ctx, const LoDTensor& x, const DenseTensor& rows) {
    return SequenceArithmetic(ctx, x, operation, rows);
  };
}

Subject Backward(Arithmetic operation) {
  return [=](const Context& ctx, const LoDTensor& dy, const LoDTensor& x, const DenseTensor& rows) {
    return SequenceArithmeticGrad(ctx, dy, x, operation, rows);
  };
}

void CheckArithmetic(const Context& ctx, const Batch& batch, Arithmetic operation) {
  const auto forward = [&](const Array& x, const Array& rows) {
    Array y = x;
    for (const Column& at : ColumnsOf(batch.lod, x.shape)) {
      for (int64_t i = 0; i < at.length; ++i)
        y.values[at[i]] = Apply(operation, x.values[at[i]], rows.values[at.cell])[0];
    }
    return y;
  };
  const auto backward = [&](const Array& dy, const Array& x, const Array& rows) {
    Array dx = dy;
    Array drows = Array::Zeros(rows.shape);
    drows.scales = drows.values;
    for (const Column& at : ColumnsOf(batch.lod, x.shape)) {
      for (int64_t i = 0; i < at.length; ++i) {
        const auto [y, by_x, by_row] = Apply(operation, x.values[at[i]], rows.values[at.cell]);
        dx.values[at[i]] *= by_x;
        drows.values[at.cell] += dy.values[at[i]] * by_row;
        drows.scales[at.cell] += std::abs(dy.values[at[i]] * by_row);
      }
    }
    return std::tuple(dx, drows);
  };
  SCOPED_TRACE(StrCat(Value(operation), " of ", batch));
  const LoDTensor x = batch.Ragged(ctx, 1);
  const DenseTensor rows = batch.Dense(ctx, batch.lod.sequence_count(), 2, 0.5, 2);
  ASSERT_TRUE(Agrees(ctx, Forward(operation), forward, {x, rows}));
  ASSERT_TRUE(Agrees(ctx, Backward(operation), backward, {batch.Ragged(ctx, 3), x, rows}));
}

LODEN_TEST(SequenceArithmetic, MatchesItsReference) {
  size_t turn = 0;
  for (const Batch& batch : AwkwardBatches()) {
    for (const Arithmetic operation : kOperations) {
      if (batch.lod.row_count() * batch.row.numel() < 20'000 || ++turn % 3 == 0)
        CheckArithmetic(ctx(), batch, operation);
    }
  }
}

LODEN_TEST(SequenceArithmetic, HasTheRightGradientAlsoWhereRowsBroadcast) {
  const Batch batch = GradientBatches().back();
  for (const Shape& row : std::vector<Shape>{{2, 2}, {1, 2}, {1, 1}}) {
    const DenseTensor rows =
        Batch{batch.lod, row, batch.dtype}.Dense(ctx(), batch.lod.sequence_count(), 2, 0.5, 2);
    for (const Arithmetic operation : kOperations) {
      EXPECT_TRUE(MatchesNumericGradient(ctx(), Forward(operation), Backward(operation),
                                         {batch.Ragged(ctx(), 1), rows}));
    }
  }
}

// As when each sequence is divided by its own sum.
LODEN_TEST(SequenceArithmetic, AnEmptySequencesDivisorTakesNoGradient) {
  const LoDTensor x = Ragged(ctx(), {1, 3}, {0, 2, 0});
  const auto [dx, drows] =
      SequenceArithmeticGrad(ctx(), x, x, Arithmetic::kDiv, TensorOf(ctx(), {0, 2, kNan}));
  EXPECT_THAT(dx, TensorEq({0.5, 1.5}).WithLoD(x.lod()));
  EXPECT_THAT(drows, TensorEq({0, -2.5, 0}));
}

TEST(WithinSequences, ResultsAreWrittenPastTheCache) {
  CheckSoftmax(Context(), StreamedBatch());
  CheckArithmetic(Context(), StreamedBatch(), Arithmetic::kMul);
}

void CheckTopK(const Context& ctx, const Batch& batch, int64_t k, bool largest) {
  SCOPED_TRACE(StrCat("top ", k, " of ", batch));
  std::vector<int64_t> lengths = batch.lod.lengths();
  for (int64_t& length : lengths) length = std::min(length, k);
  const LoD kept =
      batch.lod.WithoutLastLevel().WithLastLevel(LoD::FromLengths({lengths}).offsets());
  const LoDTensor x = batch.Ragged(ctx, 1);
  const Array rows = ArrayOf(x.values());
  Array values = ZerosWithRows(rows.shape, kept.row_count());
  Array positions = values;
  Array only_kept = Array::Zeros(rows.shape);
  const std::vector<Column> targets = ColumnsOf(kept, rows.shape);
  for (const Column& at : ColumnsOf(batch.lod, rows.shape)) {
    const Doubles column = at.Of(rows);
    std::vector<int64_t> order(at.length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {},
                             [&](int64_t i) { return largest ? -column[i] : column[i]; });
    const Column& to = targets[at.cell];
    for (int64_t i = 0; i < to.length; ++i) {
      values.values[to[i]] = only_kept.values[at[order[i]]] = column[order[i]];
      positions.values[to[i]] = static_cast<double>(order[i]);
    }
  }
  const auto [top, where] = SequenceTopK(ctx, x, k, largest);
  ASSERT_THAT(top, TensorEq(values).WithLoD(kept).WithDataType(batch.dtype));
  ASSERT_THAT(where, TensorEq(positions).WithLoD(kept).WithDataType(kLong));
  ASSERT_THAT(SequenceTopKGrad(ctx, top, where, batch.lod), TensorEq(only_kept).WithLoD(batch.lod));
}

LODEN_TEST(SequenceTopK, MatchesAStableSort) {
  constexpr std::array<int64_t, 5> kCounts = {3, 1, 0, 20, INT64_MAX};
  size_t turn = 0;
  for (const Batch& batch : AwkwardBatches()) {
    ++turn;
    CheckTopK(ctx(), batch, kCounts.at(turn % kCounts.size()), turn % 3 != 0);
  }
}

LODEN_TEST(SequenceTopK, TakesNanAsTheLargestAndIntegersToo) {
  const LoDTensor x = Ragged(ctx(), {1, kNan, kInf, kNan, -0.0, 0}, {4, 2});
  EXPECT_THAT(std::get<1>(SequenceTopK(ctx(), x, 3)), TensorEq({1, 3, 2, 0, 1}));
  EXPECT_THAT(std::get<1>(SequenceTopK(ctx(), x, 3, false)), TensorEq({0, 2, 1, 0, 1}));
  const LoDTensor bytes = Ragged(ctx(), {-128, 127, -1, 5}, {3, 1}, DataType::kInt8);
  EXPECT_THAT(std::get<0>(SequenceTopK(ctx(), bytes, 2)), TensorEq({127, -1, 5}));
}

LODEN_TEST(SequenceTopK, HasTheRightGradient) {
  const auto backward = [](const Context& ctx, const LoDTensor& dy, const LoDTensor& x) {
    return SequenceTopKGrad(ctx, dy, std::get<1>(SequenceTopK(ctx, x, 2)), x.lod());
  };
  for (const Batch& batch : GradientBatches()) {
    EXPECT_TRUE(MatchesNumericGradient(ctx(), Subject("sequence_top_k", {{"k", 2}}), backward,
                                       {batch.Ragged(ctx(), 1)}));
  }
}

LODEN_TEST(SequenceTopK, APositionOutsideItsSequenceIsAnError) {
  const LoDTensor dy = Ragged(ctx(), {1, 1}, {1, 1});
  for (const double bad : {2.0, -1.0, 1e18}) {
    const LoDTensor positions(TensorOf(ctx(), {bad, 0}, kLong), dy.lod());
    LODEN_EXPECT_ERROR(
        ValuesOf(SequenceTopKGrad(ctx(), dy, positions, LoD::FromLengths({{2, 3}})).values()),
        kOutOfRange, "sequence_top_k_grad");
  }
}

LODEN_TEST(RowNumbers, CountWithinAndAcrossSequences) {
  for (const Batch& batch : AwkwardBatches()) {
    Array positions = Array::Zeros({batch.lod.row_count()});
    Array sequences = positions;
    for (const Column& at : ColumnsOf(batch.lod, positions.shape)) {
      for (int64_t i = 0; i < at.length; ++i) {
        positions.values[at[i]] = static_cast<double>(i);
        sequences.values[at[i]] = static_cast<double>(at.cell);
      }
    }
    ASSERT_THAT(RowPositions(ctx(), batch.lod), TensorEq(positions).WithLoD(batch.lod));
    ASSERT_THAT(RowSequences(ctx(), batch.lod), TensorEq(sequences).WithDataType(kLong));
  }
}

LODEN_TEST(SequenceErase, GivesPaddlesValues) {
  const LoDTensor x(TensorOf(ctx(), {2, 1, 2, 2, 3}, {5, 1}, kLong), LoD::FromLengths({{3, 1, 1}}));
  EXPECT_THAT(SequenceErase(ctx(), x, {2}),
              TensorEq({1, 3}).WithShape({2, 1}).WithLengths({{1, 0, 1}}));
  // A token that int32 cannot hold matches nothing.
  EXPECT_THAT(SequenceErase(ctx(), Cast(ctx(), x, DataType::kInt32), {(int64_t{1} << 32) + 2}),
              TensorEq({2, 1, 2, 2, 3}));
}

LODEN_TEST(SequenceErase, DropsFewTokensOrMany) {
  int64_t turn = 0;
  for (const Batch& batch : AwkwardBatches()) {
    std::vector<int64_t> tokens(turn++ % 21);
    for (int64_t i = 0; i < std::ssize(tokens); ++i) tokens[i] = i * 7 % 16;
    const LoDTensor x = batch.Ids(ctx(), 16);
    const Array all = ArrayOf(x.values());
    Doubles kept;
    LoD::Level offsets = {0};
    for (const Column& at : ColumnsOf(batch.lod, all.shape)) {
      for (const double token : at.Of(all)) {
        if (std::ranges::count(tokens, static_cast<int64_t>(token)) == 0) kept.push_back(token);
      }
      offsets.push_back(std::ssize(kept));
    }
    ASSERT_THAT(SequenceErase(ctx(), x, tokens),
                TensorEq(kept).WithLoD(batch.lod.WithoutLastLevel().WithLastLevel(offsets)))
        << tokens.size() << " tokens from " << batch;
  }
}

LODEN_TEST(WithinSequences, ErrorsNameTheOperatorAndTheValues) {
  const LoDTensor x(Zeros(ctx(), {3, 2}), LoD::FromLengths({{1, 2}}));
  const LoDTensor other(x.values(), LoD::FromLengths({{2, 1}}));
  const LoDTensor flat(x.values(), LoD());
  const LoDTensor ids = Cast(ctx(), x, kLong);
  LODEN_EXPECT_ERROR(SequenceSoftmax(ctx(), flat), kInvalidArgument,
                     "sequence_softmax: the input has no sequences");
  LODEN_EXPECT_ERROR(SequenceSoftmax(ctx(), To(Context("sim:1"), x)), kInvalidArgument, "sim:1");
  LODEN_EXPECT_ERROR(SequenceSoftmaxGrad(ctx(), other, x), kInvalidArgument,
                     "'dy' has the LoD [[0, 2, 3]], not [[0, 1, 3]]");
  LODEN_EXPECT_ERROR(SequenceSoftmaxGrad(ctx(), x, Cast(ctx(), x, DataType::kFloat64)),
                     kInvalidArgument, "float64");
  LODEN_EXPECT_ERROR(SequenceArithmetic(ctx(), x, Arithmetic::kAdd, x.values()), kInvalidArgument,
                     "sequence_arithmetic: shape [3, 2] is not one row for each of the 2");
  LODEN_EXPECT_ERROR(SequenceArithmeticGrad(ctx(), x, x, Arithmetic::kAdd, Zeros(ctx(), {2, 3})),
                     kInvalidArgument, "shape [2, 3]");
  LODEN_EXPECT_ERROR(SequenceTopK(ctx(), x, -1), kInvalidArgument,
                     "sequence_top_k: cannot pick -1");
  LODEN_EXPECT_ERROR(SequenceTopK(ctx(), flat, 1), kInvalidArgument, "no sequences");
  LODEN_EXPECT_ERROR(SequenceTopKGrad(ctx(), x, ids, LoD::FromLengths({{3}})), kInvalidArgument,
                     "are not of the same sequences");
  LODEN_EXPECT_ERROR(SequenceErase(ctx(), ids, {1}), kInvalidArgument,
                     "sequence_erase: each row must be one token, but the shape is [3, 2]");
  LODEN_EXPECT_ERROR(RowPositions(ctx(), LoD()), kInvalidArgument,
                     "row_positions: the input has no");
}

}  // namespace
}  // namespace loden::test

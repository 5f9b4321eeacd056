// Each operator that moves rows, against a plain list of the rows that it should pick. That list
// gives its gradient too.

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>

#include "loden/framework/lod_batches.h"
#include "loden/loden.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using Numbers = std::vector<int64_t>;
constexpr int64_t kPad = -1;

// An operator with all its arguments but `x`, whose LoD it was made for.
struct Move {
  const char* name;
  Numbers rows;            // For each of the result's, the row of `x` or kPad.
  std::optional<LoD> lod;  // The result's, if it has one.
  std::function<Value(const Context&, const LoDTensor& x)> forward;
  std::function<Value(const Context&, const Value& dy, const LoDTensor& x)> backward;
};

class Moves {
 public:
  explicit Moves(const Numbers& lengths) : lengths_(lengths), lod_(Grouped(lengths)) {}

  const LoD& lod() const { return lod_; }
  std::vector<Move> All() {
    return {Reverse(),        Pad(false),      Pad(true),       Slice(),     Expand(),
            Concat(),         Pick(),          Merge(),         TimeMajor(), Enumerate(1, 1),
            Enumerate(3, -1), Enumerate(2, 2), Enumerate(5, -6)};
  }

 private:
  using Dy = const Value&;
  using X = const LoDTensor&;

  static LoD Grouped(const Numbers& lengths) {
    return LoD::FromLengths({{0, std::ssize(lengths)}, lengths});
  }
  int64_t count() const { return std::ssize(lengths_); }
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  int64_t Row(int64_t i, int64_t position) const {
    return 0 <= position && position < lengths_[i] ? lod_.offsets()[i] + position : kPad;
  }
  void AddRows(Numbers& rows, int64_t i, int64_t first, int64_t length) const {
    for (int64_t t = first; t < first + length; ++t) rows.push_back(Row(i, t));
  }

  Move Reverse() {
    Numbers rows;
    for (int64_t i = 0; i < count(); ++i) {
      for (int64_t t = lengths_[i] - 1; t >= 0; --t) rows.push_back(Row(i, t));
    }
    return {"reverse", rows, lod_, SequenceReverse, [](const Context& ctx, Dy dy, X) {
              return SequenceReverseGrad(ctx, dy.As<LoDTensor>());
            }};
  }

  Move Pad(bool time_major) {
    const int64_t length = lod_.max_length() + Below(2);
    Numbers rows;
    for (int64_t k = 0; k < count() * length; ++k)
      rows.push_back(time_major ? Row(k % count(), k / count()) : Row(k / length, k % length));
    return {time_major ? "time-major pad" : "pad", rows, std::nullopt,
            [=](const Context& ctx, X x) {
              return SequencePad(ctx, x, {.length = length, .value = 7, .time_major = time_major});
            },
            [=](const Context& ctx, Dy dy, X x) {
              return SequencePadGrad(ctx, ElementsOf(dy), x.lod(), time_major);
            }};
  }

  Move Slice() {
    Numbers rows;
    Numbers firsts;
    Numbers lengths;
    for (int64_t i = 0; i < count(); ++i) {
      firsts.push_back(Below(lengths_[i] / 2 + 1));
      lengths.push_back(Below(lengths_[i] - firsts[i] + 1));
      AddRows(rows, i, firsts[i], lengths[i]);
    }
    return {"slice", rows, Grouped(lengths),
            [=](const Context& ctx, X x) { return SequenceSlice(ctx, x, firsts, lengths); },
            [=](const Context& ctx, Dy dy, X x) {
              return SequenceSliceGrad(ctx, dy.As<LoDTensor>(), x.lod(), firsts);
            }};
  }

  Move Expand() {
    Numbers rows;
    Numbers repeats;
    Numbers lengths;
    for (int64_t i = 0; i < count(); ++i) {
      repeats.push_back(i == 1 && lengths_[i] < 4 ? 150 : Below(4));
      lengths.insert(lengths.end(), repeats[i], lengths_[i]);
      for (int64_t copy = 0; copy < repeats[i]; ++copy) AddRows(rows, i, 0, lengths_[i]);
    }
    const LoD reference = Grouped(repeats);
    return {"expand", rows, Grouped(lengths),
            [=](const Context& ctx, X x) { return SequenceExpand(ctx, x, reference); },
            [=](const Context& ctx, Dy dy, X x) {
              return SequenceExpandGrad(ctx, ElementsOf(dy), x.lod(), reference);
            }};
  }

  // The other input has sevens, which is what padding is here.
  static LoDTensor Sevens(const Context& ctx, X x, const LoD& lod) {
    Shape shape = x.values().shape();
    shape.SetExtent(0, lod.row_count());
    return {TensorOf(ctx, {7}, x.dtype()).BroadcastTo(shape), lod};
  }

  Move Concat() {
    Numbers rows;
    Numbers others;
    Numbers lengths;
    for (int64_t i = 0; i < count(); ++i) {
      others.push_back(Below(3));
      lengths.push_back(lengths_[i] + 2 * others[i]);
      AddRows(rows, i, -others[i], lengths[i]);
    }
    const auto inputs = [lod = Grouped(others)](const Context& ctx, X x) {
      return std::vector{Sevens(ctx, x, lod), x, Sevens(ctx, x, lod)};
    };
    return {"concat", rows, Grouped(lengths),
            [=](const Context& ctx, X x) { return SequenceConcat(ctx, inputs(ctx, x)); },
            [=](const Context& ctx, Dy dy, X x) {
              return SequenceConcatGrad(ctx, ElementsOf(dy), inputs(ctx, x))[1];
            }};
  }

  Move Merge() {
    Numbers rows(lod_.row_count() + 3, kPad);
    std::iota(rows.begin() + 3, rows.end(), 0);
    Numbers lengths = {3};
    lengths.insert(lengths.end(), lengths_.begin(), lengths_.end());
    const auto inputs = [](const Context& ctx, X x) {
      return std::vector{Sevens(ctx, x, LoD::FromLengths({{1}, {3}})), x};
    };
    return {"merge", rows, LoD::FromLengths({{1, 0, count()}, lengths}),
            [=](const Context& ctx, X x) { return MergeBatches(ctx, inputs(ctx, x)); },
            [=](const Context& ctx, Dy dy, X x) {
              return MergeBatchesGrad(ctx, ElementsOf(dy), inputs(ctx, x))[1];
            }};
  }

  Move Pick() {
    Numbers rows;
    Numbers indices;
    Numbers lengths;
    for (int64_t k = 0; k < count(); ++k) {
      indices.push_back(Below(count()));
      lengths.push_back(lengths_[indices[k]]);
      AddRows(rows, indices[k], 0, lengths[k]);
    }
    return {"pick", rows, LoD::FromLengths({lengths}),
            [=](const Context& ctx, X x) { return SequencePick(ctx, x, indices, 1); },
            [=](const Context& ctx, Dy dy, X x) {
              return SequencePickGrad(ctx, ElementsOf(dy), x.lod(), indices, 1);
            }};
  }

  Move TimeMajor() {
    Numbers order(count());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return lengths_[i]; });
    Numbers rows;
    Numbers sizes(lod_.max_length());
    for (int64_t t = 0; t < lod_.max_length(); ++t) {
      for (; sizes[t] < count() && t < lengths_[order[sizes[t]]]; ++sizes[t])
        rows.push_back(Row(order[sizes[t]], t));
    }
    return {"time-major", rows, LoD::FromLengths({sizes}),
            [=](const Context& ctx, X x) {
              auto [steps, actual_order] = ToTimeMajor(ctx, x);
              EXPECT_EQ(actual_order, order);
              return steps;
            },
            [](const Context& ctx, Dy dy, X x) {
              return ToTimeMajorGrad(ctx, ElementsOf(dy), x.lod());
            }};
  }

  Move Enumerate(int64_t length, int64_t start) {
    Numbers rows;
    for (int64_t i = 0; i < count(); ++i) {
      for (int64_t t = 0; t < lengths_[i]; ++t) AddRows(rows, i, t + start, length);
    }
    return {"enumerate", rows, lod_,
            [=](const Context& ctx, X x) { return SequenceEnumerate(ctx, x, length, 7, start); },
            [=](const Context& ctx, Dy dy, X) {
              return SequenceEnumerateGrad(ctx, dy.As<LoDTensor>(), start);
            }};
  }

  Numbers lengths_;
  LoD lod_;
  std::mt19937_64 random_{5};
};

Value Like(const Value& y, const DenseTensor& values) {
  if (y.kind() == ValueKind::kTensor) return values;
  return LoDTensor(values, y.As<LoDTensor>().lod());
}

void CheckMove(const Context& ctx, const Move& move, const LoDTensor& x) {
  SCOPED_TRACE(StrCat(move.name, " of ", x.dtype(), x.values().shape(), x.values().strides()));
  const int64_t width = x.values().shape().Product(1, x.values().rank());
  const Doubles input = ValuesOf(x.values());
  Doubles expected;
  for (const int64_t row : move.rows) {
    for (int64_t j = 0; j < width; ++j)
      expected.push_back(row == kPad ? 7 : input[row * width + j]);
  }
  const Value y = move.forward(ctx, x);
  ASSERT_THAT(y, move.lod ? TensorEq(expected).WithLoD(*move.lod) : TensorEq(expected));
  if (!IsFloatingPoint(x.dtype())) return;

  // Small whole numbers, whose sums are exact in float32 and are rounded just once.
  const DenseTensor dy =
      Cast(ctx, RandomTensor(ctx, ElementsOf(y).shape(), DataType::kInt8, 2), x.dtype());
  const Doubles terms = ValuesOf(dy);
  Doubles sums(input.size());
  for (size_t k = 0; k < move.rows.size(); ++k) {
    for (int64_t j = 0; move.rows[k] != kPad && j < width; ++j)
      sums[move.rows[k] * width + j] += terms[k * width + j];
  }
  EXPECT_THAT(move.backward(ctx, Like(y, dy), x),
              TensorEq(TensorOf(ctx, sums, x.values().shape(), x.dtype())).WithLoD(x.lod()));
}

void CheckMoves(const Context& ctx, const Numbers& lengths, Dims row, DataType dtype,
                Layout layout = Layout::kContiguous) {
  Moves moves(lengths);
  const Shape shape = row.With(0, moves.lod().row_count());
  const Array values(shape, ValuesOf(RandomTensor(Context(), shape, dtype, 1)));
  const LoDTensor x(TensorOf(ctx, values, dtype, layout), moves.lod());
  for (const Move& move : moves.All()) CheckMove(ctx, move, x);
}

Numbers RandomLengths(int64_t count, int64_t bound) {
  std::mt19937_64 random(count);
  Numbers lengths(count);
  for (int64_t& length : lengths) length = static_cast<int64_t>(random() % bound);
  return lengths;
}

LODEN_TEST(Moves, TakeAnyLengthsAndRowShape) {
  for (const Numbers& lengths : {Numbers{}, {0, 0}, {1}, {0, 2, 70, 0, 1, 17, 0}}) {
    for (const Dims& row : {Dims{}, {0}, {2}, {3}, {16}, {3, 11}, {130}})
      CheckMoves(ctx(), lengths, row, DataType::kFloat32);
  }
  for (const int64_t width : {1, 5})
    CheckMoves(ctx(), RandomLengths(300, 4), {width}, DataType::kFloat32);
}

LODEN_TEST(Moves, TakeEachSizeOfElement) {
  for (const DataType dtype : {DataType::kUInt8, DataType::kFloat16, DataType::kBFloat16,
                               DataType::kInt64, DataType::kFloat64}) {
    for (const int64_t width : {1, 3}) CheckMoves(ctx(), {3, 0, 1, 150, 9}, {width}, dtype);
  }
}

LODEN_TEST(Moves, TakeEveryLayout) {
  for (const Layout layout : kLayouts) {
    for (const int64_t width : {1, 4})
      CheckMoves(ctx(), {3, 0, 1, 40, 9}, {width}, DataType::kFloat32, layout);
  }
}

TEST(Moves, AreCutAnywhereBetweenThreads) {
  const Context ctx(Place(), {.thread_pool = MakeThreadPool(3)});
  CheckMoves(ctx, {2, 1, 0, 4100, 3}, {33}, DataType::kFloat32);
  CheckMoves(ctx, RandomLengths(15'000, 5), {}, DataType::kFloat32);
}

TEST(Moves, HaveTheGradientsThatDifferencesGive) {
  const Context ctx;
  Moves moves({2, 0, 3, 1});
  const LoDTensor x(RandomTensor(ctx, {6, 2}, DataType::kFloat64, 1), moves.lod());
  for (const Move& move : moves.All()) {
    const auto forward = [&](const Context& c, const Values& in) {
      return Values{move.forward(c, in[0].As<LoDTensor>())};
    };
    const auto backward = [&](const Context& c, const Values& in) {
      return Values{move.backward(c, in[0], in[1].As<LoDTensor>())};
    };
    EXPECT_TRUE(MatchesNumericGradient(ctx, forward, backward, {x})) << move.name;
  }
}

LODEN_TEST(Moves, ThoseThatStartFromDenseRowsHaveGradientsToo) {
  const LoD lod = LoD::FromLengths({{2, 0, 3}});
  const auto check = [&](const Shape& shape, const Subject& forward, const Subject& backward) {
    return MatchesNumericGradient(ctx(), forward, backward,
                                  {RandomTensor(ctx(), shape, DataType::kFloat64, 1)});
  };
  using Dy = const LoDTensor&;
  using X = const DenseTensor&;
  EXPECT_TRUE(check(
      {3, 2}, [&](const Context& c, X x) { return SequenceExpandAs(c, x, lod); },
      [](const Context& c, Dy dy, X) { return SequenceExpandAsGrad(c, dy); }));
  EXPECT_TRUE(check(
      {4, 3, 2}, [&](const Context& c, X x) { return SequenceUnpad(c, x, lod, true); },
      [](const Context& c, Dy dy, X) { return SequenceUnpadGrad(c, dy, 4, true); }));
  EXPECT_TRUE(check(
      {5, 2}, [&](const Context& c, X x) { return FromTimeMajor(c, x, lod); },
      [](const Context& c, Dy dy, X) { return FromTimeMajorGrad(c, dy); }));
}

}  // namespace
}  // namespace loden::test

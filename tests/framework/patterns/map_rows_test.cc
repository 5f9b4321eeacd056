#include "loden/framework/patterns/map_rows.h"

#include <algorithm>

#include "support.h"

namespace loden::test {
namespace {

LODEN_SUITE_ON_CPU_AND_SIM(RowMaps);

// It has every kind of operand.
struct Everything {
  void operator()(auto row, auto x, auto counts, auto weight, auto shift, auto kept, auto y,
                  auto wide, auto spread, auto sums) const {
    const float total = row.Sum([=](int64_t j) { return kept[j] = x[j] * weight[j]; });
    row.ForEach([=](int64_t j) { y[j] = kept[j] + shift; });
    // It reads its input after it has written, and at other columns.
    row.ForEach([=](int64_t j) {
      wide[j] = total + x[row.size() - 1 - j];
      sums[j] += x[j];
    });
    const auto count = [=](int64_t j) { return counts[j]; };
    spread = row.size() == 0 ? 0 : row.Max(count) - row.Min(count);
  }
};

template <typename T>
void CheckEverything(const Context& ctx, Dice& dice, const Shape& shape, int axis) {
  constexpr DataType kType = kDataTypeOf<T>;
  const Shape others = shape.dims().Without(axis);
  const int64_t width = shape[axis];
  const Array x = dice.Numbers(shape);
  const Array counts = dice.Numbers(shape, -100, 100);
  const Array weight = dice.Numbers({width});
  const Array shift = dice.Numbers(dice.Narrower(others));

  Array y = x;
  Array wide = x;
  Array spread = Array::Zeros(others);
  Array sums = Array::Zeros({width});
  const Array shifts = shift.BroadcastTo(others);
  const int64_t inner = shape.Product(axis + 1, shape.rank());
  for (int64_t row = 0; width > 0 && row < others.numel(); ++row) {
    const auto at = [&](int64_t j) { return (row / inner * width + j) * inner + row % inner; };
    double total = 0;
    double least = kInf;
    double most = -kInf;
    for (int64_t j = 0; j < width; ++j) {
      total += x.values[at(j)] * weight.values[j];
      y.values[at(j)] = x.values[at(j)] * weight.values[j] + shifts.values[row];
      sums.values[j] += x.values[at(j)];
      least = std::min(least, counts.values[at(j)]);
      most = std::max(most, counts.values[at(j)]);
    }
    for (int64_t j = 0; j < width; ++j) wide.values[at(j)] = total + x.values[at(width - 1 - j)];
    spread.values[row] = most - least;
  }

  const auto any = [&](const Array& array, DataType dtype) {
    return dice.AnyLayout(ctx, array, dtype);
  };
  const std::array tensors = {
      any(x, kType),  any(counts, DataType::kInt8),     any(weight, kType), any(shift, kType),
      any(x, kFloat), any(Array::Zeros(others), kType), any(weight, kFloat)};
  std::string layouts = StrCat("along ", axis, ": ");
  for (const DenseTensor& tensor : tensors) layouts += LayoutOf(tensor);
  SCOPED_TRACE(layouts);
  const auto maybe = [&](const DenseTensor& tensor) {
    return dice.Below(2) == 0 ? Out(tensor) : Out();
  };
  const std::array outs = {maybe(tensors[0]), maybe(tensors[4]), maybe(tensors[5]),
                           maybe(tensors[6])};
  const auto results =
      MapRowsAlong<T>(ctx, axis, Everything(), tensors[0], As<int8_t>{tensors[1]},
                      loden::PerColumn{tensors[2]}, loden::PerRow<>{tensors[3]}, Scratch(), outs[0],
                      OutAs<float>{outs[1]}, OutPerRow<>{outs[2]}, ColumnSums<float>{outs[3]});
  ASSERT_THAT(std::get<0>(results), TensorEq(y).WithDataType(kType));
  ASSERT_THAT(std::get<1>(results), TensorEq(wide).WithDataType(kFloat));
  ASSERT_THAT(std::get<2>(results), TensorEq(spread).WithDataType(kType));
  ASSERT_THAT(std::get<3>(results), TensorEq(sums).WithDataType(kFloat));
}

TEST_P(RowMaps, TakeEveryKindOfOperandAlongEachAxisAndInPlace) {
  Dice dice(1);
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    const Shape shape = dice.AnyShape(1 + dice.Below(4), round % 25 == 0 ? 140'000 : 2500);
    const auto axis = static_cast<int>(dice.Below(shape.rank()));
    (round % 2 == 0 ? CheckEverything<float> : CheckEverything<BFloat16>)(ctx(), dice, shape, axis);
  }
}

TEST(RowMapsOnTheCpu, LargeOutputsAreWrittenPastTheCache) {
  Dice dice(2);
  CheckEverything<float>(Context(), dice, {430'001, 5}, 1);
  CheckEverything<BFloat16>(Context(), dice, {2801, 1001}, 1);
}

struct FromLabel : AcrossRows {
  void operator()(auto row, auto x, auto weight, auto label, auto kept, auto y, auto picked) const {
    const auto top = row.Max([=](int64_t j) { return kept[j] = x[j] * weight[j]; });
    row.ForEach([=](int64_t j) { y[j] = top - kept[j]; });
    picked = x[label] + Each([](auto value) { return Abs(value); }, top);
  }
};

TEST_P(RowMaps, MayTakeARowInEachLane) {
  Dice dice(3);
  for (int round = 0; round < 200; ++round) {
    // The last of its tiles is partial, and is the first for some thread.
    const Shape shape = round == 0
                            ? Shape{2 * 64 + 3, 3001}
                            : dice.AnyShape(2 + dice.Below(2), round % 20 == 0 ? 90'000 : 2500);
    const int axis = round == 0 ? 1 : static_cast<int>(dice.Below(shape.rank()));
    const int64_t width = shape[axis];
    if (width == 0) continue;
    const int64_t inner = shape.Product(axis + 1, shape.rank());
    const Array values = dice.Numbers(shape);
    const Array weight = dice.Numbers({width});
    const Array labels = dice.Numbers(shape.dims().Without(axis), 0, static_cast<double>(width));
    Array gaps = values;
    Array chosen = labels;
    for (int64_t row = 0; row < labels.shape.numel(); ++row) {
      const auto at = [&](int64_t j) { return (row / inner * width + j) * inner + row % inner; };
      double top = -kInf;
      for (int64_t j = 0; j < width; ++j)
        top = std::max(top, gaps.values[at(j)] *= weight.values[j]);
      for (int64_t j = 0; j < width; ++j) gaps.values[at(j)] = top - gaps.values[at(j)];
      chosen.values[row] =
          values.values[at(static_cast<int64_t>(labels.values[row]))] + std::abs(top);
    }
    const DenseTensor x = round == 0 ? TensorOf(ctx(), values, kFloat, Layout::kTransposed)
                                     : dice.AnyLayout(ctx(), values, kFloat);
    const auto [y, picked] =
        MapRowsAlong<float>(WithThreads(ctx(), 2), axis, FromLabel(), x,
                            loden::PerColumn{dice.AnyLayout(ctx(), weight, kFloat)},
                            loden::PerRow<int32_t>{dice.AnyLayout(ctx(), labels, DataType::kInt32)},
                            Scratch(), round % 2 == 0 ? Out(x) : Out(), OutPerRow<>());
    ASSERT_THAT(y, TensorEq(gaps)) << LayoutOf(x) << "along " << axis;
    ASSERT_THAT(picked, TensorEq(chosen)) << LayoutOf(x) << "along " << axis;
  }
}

struct Totals {
  void operator()(auto row, auto x, auto across, auto down) const {
    across = row.Sum([=](int64_t j) { return x[j]; });
    row.ForEach([=](int64_t j) { down[j] += x[j]; });
  }
};

auto TotalsOf(const Context& ctx, const DenseTensor& x) {
  return MapRows<float>(ctx, Totals(), x, OutPerRow<>(), ColumnSums<>());
}

TEST_P(RowMaps, LongSumsKeepTheirDigits) {
  constexpr int64_t kCount = 1 << 19;
  const DenseTensor tenth = TensorOf(ctx(), {0.1});
  const double total = kCount * ValuesOf(tenth)[0];
  EXPECT_THAT(std::get<0>(TotalsOf(ctx(), tenth.BroadcastTo({1, kCount}))), TensorClose({total}));
  EXPECT_THAT(std::get<1>(TotalsOf(ctx(), tenth.BroadcastTo({kCount, 1}))), TensorClose({total}));
}

TEST_P(RowMaps, ColumnSumsAreTheSameBitsWithAnyNumberOfThreads) {
  for (const Shape& shape : std::vector<Shape>{{30'001, 7}, {1001, 300}}) {
    const DenseTensor x = RandomTensor(ctx(), shape, kFloat, 1);
    const DenseTensor alone = std::get<1>(TotalsOf(WithThreads(ctx(), 1), x));
    for (const int threads : {2, 5})
      EXPECT_THAT(std::get<1>(TotalsOf(WithThreads(ctx(), threads), x)), TensorEq(alone));
  }
}

struct Shifted {
  void operator()(auto row, auto x, auto other, auto y) const {
    row.ForEach([=](int64_t j) { y[j] = x[j] + 10 * other[j]; });
  }
};

TEST_P(RowMaps, AnOutputMayOverlapAnotherRowOfItsInput) {
  const DenseTensor x = TensorOf(ctx(), Iota(6), {3, 2});
  MapRows<float>(ctx(), Shifted(), x, loden::PerColumn{x.Select(0, 0)}, Out(x));
  EXPECT_THAT(x, TensorEq({0, 11, 2, 13, 4, 15}));
}

TEST_P(RowMaps, BadOperandsAreErrors) {
  const DenseTensor x = Zeros(ctx(), {3, 2});
  const DenseTensor three = Zeros(ctx(), {3});
  LODEN_EXPECT_ERROR(MapRows<float>(ctx(), Shifted(), x, loden::PerColumn{three}, Out()),
                     kInvalidArgument, "shape [3] is not one value for each of the 2 columns");
  LODEN_EXPECT_ERROR(MapRows<float>(ctx(), Totals(), x, OutPerRow<>(), ColumnSums<>{three}),
                     kInvalidArgument, "the result is float32[2]");
  LODEN_EXPECT_ERROR(TotalsOf(ctx(), Zeros(ctx(), {})), kOutOfRange, "axis -1");
}

}  // namespace
}  // namespace loden::test

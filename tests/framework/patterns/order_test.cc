// The patterns whose results depend on order: scan, sort, compaction and scatter.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "loden/framework/patterns/compact.h"
#include "loden/framework/patterns/scatter.h"
#include "loden/framework/patterns/sort.h"
#include "support.h"

namespace loden::test {
namespace {

LODEN_SUITE_ON_CPU_AND_SIM(Orders);

struct LargestMagnitude : MaxOf<float> {
  float Lift(float element) const { return Abs(element) - 1; }
};

TEST_P(Orders, ScanTakesAnyReducerAlongEachAxis) {
  Dice dice(1);
  for (int round = 0; round < 150; ++round) {
    const Shape shape = round == 0
                            ? Shape{17'000, 5}
                            : dice.AnyShape(1 + dice.Below(3), round % 15 == 0 ? 90'000 : 3000);
    const int axis = round == 0 ? 0 : static_cast<int>(dice.Below(shape.rank()));
    // The elements grow, so that the largest keeps changing.
    Array values = dice.Numbers(shape, -40, 41);
    for (int64_t i = 0; i < shape.numel(); ++i) values.values[i] *= static_cast<double>(i + 1);
    const DenseTensor x = dice.AnyLayout(ctx(), values, kFloat);
    const int64_t inner = shape.Product(axis + 1, shape.rank());
    for (int64_t i = 0; i < shape.numel(); ++i) {
      const double before = i / inner % shape[axis] == 0 ? -kInf : values.values[i - inner];
      values.values[i] = std::max(before, std::abs(values.values[i]) - 1);
    }
    ASSERT_THAT(Scan<float>(ctx(), LargestMagnitude(), x, axis, round % 2 == 0 ? Out(x) : Out()),
                TensorEq(values))
        << LayoutOf(x) << "along " << axis;
  }
}

TEST_P(Orders, ALongScanKeepsItsDigits) {
  const DenseTensor x = TensorOf(ctx(), Doubles(300'000, 0.1), DataType::kBFloat16);
  Doubles sums = ValuesOf(x);
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  EXPECT_THAT((Scan<BFloat16, float>(ctx(), SumOf<float>(), x, 0)), TensorClose(sums));
}

struct Magnitude {
  auto operator()(auto element) const { return Abs(element); }
};

Doubles PlainOrder(const Doubles& keys, Order order) {
  std::vector<int64_t> positions(keys.size());
  std::iota(positions.begin(), positions.end(), 0);
  const double sign = order == Order::kAscending ? 1 : -1;
  std::stable_sort(positions.begin(), positions.end(), [&](int64_t a, int64_t b) {
    return sign * std::abs(keys[a]) < sign * std::abs(keys[b]);
  });
  return {positions.begin(), positions.end()};
}

// float32 has keys of 32 bits, and int64 of 64.
DenseTensor SortAs(const Context& ctx, Order order, const DenseTensor& x, int64_t count) {
  return x.dtype() == kFloat ? Sort<float>(ctx, Magnitude(), order, x, count)
                             : Sort<int64_t>(ctx, Magnitude(), order, x, count);
}

// The lengths and counts lie on each side of those at which the CPU changes its method.
TEST_P(Orders, SortIsStableForEveryLengthAndCount) {
  Dice dice(2);
  for (const int64_t length :
       {0, 1, 2, 7, 16, 17, 63, 64, 65, 255, 256, 511, 512, 3001, 65'535, 65'536, 200'000}) {
    const bool is_long = length > 10'000;
    if (is_long && !ctx().place().is_cpu()) continue;
    for (int round = 0; round < (is_long ? 2 : 12); ++round) {
      const double range = dice.OneOf({1.0, 3.0, 100.0, 1e7});
      Array keys = dice.Numbers({length}, -range, range);
      if (dice.Below(4) == 0) std::ranges::sort(keys.values);
      const Order order = dice.OneOf({Order::kAscending, Order::kDescending});
      const DenseTensor x = dice.AnyLayout(ctx(), keys, round % 2 == 0 ? kFloat : kLong);
      const Doubles all = PlainOrder(keys.values, order);
      for (const int64_t count :
           {int64_t{0}, 1L, 8L, 9L, 32L, 33L, 2048L, 2049L, length / 2, length / 2 + 1, length}) {
        if (count > length) continue;
        ASSERT_THAT(SortAs(ctx(), order, x, count),
                    TensorEq(Doubles(all.begin(), all.begin() + count)))
            << count << " of " << LayoutOf(x) << "below " << range;
      }
    }
  }
}

TEST_P(Orders, SortTakesEachRowAlone) {
  Dice dice(3);
  for (const Shape& shape : std::vector<Shape>{{0, 5}, {2, 3, 5}, {5000, 9}, {60, 700}}) {
    const Array keys = dice.Numbers(shape);
    const int64_t length = shape.dims().back();
    Doubles expected;
    for (auto row = keys.values.begin(); row != keys.values.end(); row += length) {
      const Doubles all = PlainOrder({row, row + length}, Order::kDescending);
      expected.insert(expected.end(), all.begin(), all.begin() + 4);
    }
    EXPECT_THAT(SortAs(ctx(), Order::kDescending, dice.AnyLayout(ctx(), keys, kFloat), 4),
                TensorEq(expected));
  }
  LODEN_EXPECT_ERROR(SortAs(ctx(), Order::kAscending, Zeros(ctx(), {3}), 4), kOutOfRange, "4 of 3");
}

TEST_P(Orders, SortPutsNanLastAndTakesTheZerosAsEqual) {
  const DenseTensor x = TensorOf(ctx(), {-kNan, 0, kInf, -0.0, kNan, -kInf, -1, 0});
  EXPECT_THAT(Sort<float>(ctx(), Itself(), Order::kAscending, x, 8),
              TensorEq({5, 6, 1, 3, 7, 2, 0, 4}));
  EXPECT_THAT(Sort<float>(ctx(), Itself(), Order::kDescending, x, 8),
              TensorEq({0, 4, 2, 1, 3, 7, 6, 5}));
}

TEST_P(Orders, SortSequencesSortsEachColumnOfEach) {
  Dice dice(4);
  for (int round = 0; round < 60; ++round) {
    const Shape shape =
        round == 0 ? Shape{70'000, 1} : dice.AnyShape(2, round % 15 == 0 ? 40'000 : 2000);
    const LoD lod = round == 0 ? LoD::FromLengths({{0, 5, 69'990, 5, 0}}) : dice.AnyLoD(shape[0]);
    const Array keys = dice.Numbers(shape);
    const auto count = dice.OneOf<int64_t>({0, 1, 3, 40, INT64_MAX});
    const LoDTensor x(dice.AnyLayout(ctx(), keys, kFloat), lod);
    std::vector<int64_t> lengths = lod.lengths();
    Doubles expected;
    for (int64_t first = 0; int64_t& length : lengths) {
      const size_t base = expected.size();
      const int64_t kept = std::min(length, count);
      expected.resize(base + kept * shape[1]);
      for (int64_t j = 0; j < shape[1]; ++j) {
        Doubles column(length);
        for (int64_t i = 0; i < length; ++i) column[i] = keys.values[(first + i) * shape[1] + j];
        const Doubles all = PlainOrder(column, Order::kAscending);
        for (int64_t i = 0; i < kept; ++i) expected[base + i * shape[1] + j] = all[i];
      }
      first += std::exchange(length, kept);
    }
    ASSERT_THAT(SortSequences<float>(ctx(), Magnitude(), Order::kAscending, x, count),
                TensorEq(expected).WithLengths({lengths}))
        << count << " of " << LayoutOf(x.values());
  }
}

struct IsBelow {
  bool operator()(float a, float b) const { return a < b; }
};

TEST_P(Orders, CompactFindsWhatIsKept) {
  Dice dice(5);
  for (int round = 0; round < 60; ++round) {
    const Shape shape = dice.AnyShape(dice.Below(4), round % 10 == 0 ? 90'000 : 3000);
    const Array values = dice.Numbers(shape);
    const double limit = dice.OneOf({-9.0, -7.0, 0.0, 9.0});
    Doubles kept;
    Doubles counts;
    for (const double value : values.values) {
      if (value < limit) kept.push_back(static_cast<double>(counts.size()));
      counts.push_back(static_cast<double>(kept.size()));
    }
    const Compaction found = Compact<float>(ctx(), IsBelow(), dice.AnyLayout(ctx(), values, kFloat),
                                            TensorOf(ctx(), {limit}, Shape()));
    ASSERT_THAT(found.kept, TensorEq(kept)) << shape;
    ASSERT_THAT(found.counts, TensorEq(counts)) << shape;
  }
}

struct ReplaceAndCount {
  std::tuple<float, int32_t> operator()(float total, float value, int32_t visits) const {
    return {total - 2 * value, visits + 1};
  }
};

TEST_P(Orders, UpdateRowsVisitsEachDistinctRowOnce) {
  Dice dice(6);
  for (int round = 0; round < 100; ++round) {
    const Shape shape = dice.AnyShape(1 + dice.Below(3), round % 10 == 0 ? 70'000 : 2000);
    const int64_t width = shape.Product(1, shape.rank());
    Shape whole = shape;
    whole.SetExtent(0, std::min(dice.OneOf<int64_t>({1, 3, 50, 5000}), 1 + 20'000 / (width + 1)));
    const Array ids = dice.Numbers({shape[0]}, 0, static_cast<double>(whole[0]));
    const Array rows = dice.Numbers(shape);
    const Array before = dice.Numbers(whole);
    Array replaced = before;
    Array added = before;
    Array visits = Array::Zeros(whole);
    for (int64_t i = 0; i < shape.numel(); ++i) {
      const int64_t to = static_cast<int64_t>(ids.values[i / width]) * width + i % width;
      if (std::exchange(visits.values[to], 1) == 0) replaced.values[to] *= -2;
      replaced.values[to] += rows.values[i];
      added.values[to] += 3 * rows.values[i];
    }
    const DenseTensor numbers = dice.AnyLayout(ctx(), ids, dice.OneOf({kLong, DataType::kInt32}));
    const Indices indices(ctx(), numbers, whole[0]);
    const DenseTensor terms = dice.AnyLayout(ctx(), rows, kFloat);
    const std::array targets = {dice.AnyLayout(ctx(), before, kFloat),
                                dice.AnyLayout(ctx(), before, kFloat),
                                dice.AnyLayout(ctx(), Array::Zeros(whole), DataType::kInt32)};
    UpdateRows<float>(ctx(), ReplaceAndCount(), indices, terms, targets[0],
                      As<int32_t>{targets[2]});
    ScatterAddRows<float>(ctx(), indices, terms, targets[1], 3);
    SCOPED_TRACE(LayoutOf(terms) + LayoutOf(targets[0]));
    ASSERT_THAT(targets[0], TensorEq(replaced));
    ASSERT_THAT(targets[1], TensorEq(added));
    ASSERT_THAT(targets[2], TensorEq(visits));
  }
}

}  // namespace
}  // namespace loden::test

#include "loden/framework/patterns/map.h"

#include <tuple>

#include "loden/framework/math.h"
#include "loden/framework/patterns/for_each.h"
#include "loden/framework/patterns/stretches.h"
#include "support.h"

namespace loden::test {
namespace {

constexpr DataType kBrain = DataType::kBFloat16;

LODEN_SUITE_ON_CPU_AND_SIM(Maps);

// One round in 16 is large enough for threads.
int64_t SizeFor(int round) { return round % 16 == 0 ? 90'000 : 3000; }

TEST_P(Maps, CopyConvertsBetweenEveryLayoutAndDtype) {
  std::vector<DataType> dtypes = RealDataTypes();
  dtypes.insert(dtypes.end(), {DataType::kFloat8E4M3, DataType::kFloat8E5M2, DataType::kComplex64,
                               DataType::kComplex128});
  Dice dice(1);
  int round = 0;
  for (const DataType from_type : dtypes) {
    for (const DataType other_type : dtypes) {
      const DataType to_type =
          IsComplex(from_type) && !IsComplex(other_type) ? from_type : other_type;
      const Shape shape = dice.AnyShape(dice.Below(5), SizeFor(++round));
      const bool is_bool = from_type == DataType::kBool || to_type == DataType::kBool;
      const Array values =
          dice.Numbers(round % 3 == 0 ? dice.Narrower(shape) : shape, 0, is_bool ? 2 : 8);
      const DenseTensor from = dice.AnyLayout(ctx(), values, from_type);
      const DenseTensor to = dice.AnyLayout(ctx(), dice.Numbers(shape, 0, 2), to_type);
      Copy(ctx(), to, from);
      ASSERT_TRUE(ValuesOf(to) == values.BroadcastTo(shape).values)
          << LayoutOf(to) << LayoutOf(from);
    }
  }
}

struct Several {
  auto operator()(float a, int32_t b, float c) const {
    return std::tuple(a + c, StoreAs<float>{a * c}, StoreAs<Float16>{a - c}, b > 0);
  }
};

void CheckSeveral(const Context& ctx, Dice& dice, const Shape& shape, bool given) {
  Arrays inputs = {dice.Numbers(shape), dice.Numbers(dice.Narrower(shape)),
                   dice.Numbers(dice.Below(2) == 0 ? shape : dice.Narrower(shape))};
  const DenseTensor a = dice.AnyLayout(ctx, inputs[0], kBrain);
  const DenseTensor b = dice.AnyLayout(ctx, inputs[1], DataType::kInt32);
  const DenseTensor c = dice.AnyLayout(ctx, inputs[2], kBrain);
  std::string layouts = LayoutOf(a) + LayoutOf(b) + LayoutOf(c);
  constexpr std::array kTypes = {kBrain, kFloat, DataType::kFloat16, DataType::kBool};
  std::array<DenseTensor, 4> outs;
  if (given) {
    for (size_t i = 0; i < outs.size(); ++i) {
      outs.at(i) = dice.AnyLayout(ctx, Array::Zeros(shape), kTypes.at(i));
      layouts += LayoutOf(outs.at(i));
    }
    MapInto<BFloat16>(ctx, Several(), {outs[0], outs[1], outs[2], outs[3]}, a, As<int32_t>{b}, c);
  } else {
    std::tie(outs[0], outs[1], outs[2], outs[3]) =
        Map<BFloat16>(ctx, Several(), a, As<int32_t>{b}, c);
  }
  for (Array& input : inputs) input = input.BroadcastTo(shape);
  Arrays expected(4, Array::Zeros(shape));
  for (int64_t i = 0; i < shape.numel(); ++i) {
    expected[0].values[i] = inputs[0].values[i] + inputs[2].values[i];
    expected[1].values[i] = inputs[0].values[i] * inputs[2].values[i];
    expected[2].values[i] = inputs[0].values[i] - inputs[2].values[i];
    expected[3].values[i] = inputs[1].values[i] > 0 ? 1 : 0;
  }
  for (size_t i = 0; i < outs.size(); ++i)
    ASSERT_THAT(outs.at(i), TensorEq(expected[i]).WithDataType(kTypes.at(i))) << layouts;
}

TEST_P(Maps, MapGivesSeveralOutputsOfMixedDtypeInAnyLayout) {
  Dice dice(2);
  for (int round = 0; round < 200 && !HasFailure(); ++round)
    CheckSeveral(ctx(), dice, dice.AnyShape(dice.Below(5), SizeFor(round)), round % 3 != 0);
}

struct Blend {
  auto operator()(auto a, auto b) const { return 16 * a + b; }
};

TEST_P(Maps, AnOutputMayOverlapItsInputs) {
  for (const int64_t side : {3, 40, 300}) {
    const Array values = Dice(3).Numbers({side, side});
    const auto check = [&](const auto& view_of) {
      const DenseTensor x = TensorOf(ctx(), values.values, values.shape);
      const DenseTensor expected = Map<float>(ctx(), Blend(), x, view_of(x));
      MapInto<float>(ctx(), Blend(), {x}, x, view_of(x));
      EXPECT_THAT(x, TensorEq(expected));
    };
    check([](const DenseTensor& x) { return x; });
    check([](const DenseTensor& x) { return x.Transpose(); });
    check([](const DenseTensor& x) { return x.Select(0, 1); });
    check([](const DenseTensor& x) { return x.Slice(1, 1, 2); });
  }
}

struct Sine {
  float operator()(float x) const { return Sin(x); }
};

// Its vector and scalar forms may round differently.
TEST_P(Maps, AResultIsTheSameBitsWithAnyNumberOfThreads) {
  for (const int64_t count : {8193, 9 * 1024 + 5, 20'007, 65'535, 70'001}) {
    const DenseTensor x = RandomTensor(ctx(), {count}, kFloat, 1);
    EXPECT_THAT(Map<float>(WithThreads(ctx(), 3), Sine(), x),
                TensorEq(Map<float>(WithThreads(ctx(), 1), Sine(), x)));
  }
}

TEST_P(Maps, BadOperandsAreErrorsThatChangeNothing) {
  const DenseTensor x = TensorOf(ctx(), {1, 2, 3});
  const DenseTensor brains = Cast(ctx(), x, kBrain);
  const DenseTensor ints = Zeros(ctx(), {3}, DataType::kInt32);
  LODEN_EXPECT_ERROR(MapInto<float>(ctx(), Blend(), {x}, x, brains), kInvalidArgument, "bfloat16");
  LODEN_EXPECT_ERROR(MapInto<float>(ctx(), Blend(), {x}, x, x.Slice(0, 0, 2)), kInvalidArgument,
                     "[2]");
  LODEN_EXPECT_ERROR(MapInto<float>(ctx(), Blend(), {x}, x, x.Unsqueeze(1)), kInvalidArgument,
                     "[3, 3]");
  LODEN_EXPECT_ERROR(MapInto<float>(ctx(), Blend(), {x}, x, To(Context("sim:1"), x)),
                     kInvalidArgument, "sim:1");
  const DenseTensor inside = x.Reinterpret(kBrain).Slice(0, 0, 3);
  LODEN_EXPECT_ERROR(MapInto<BFloat16>(ctx(), Several(), {inside, x, Out(), Out()}, brains,
                                       As<int32_t>{ints}, brains),
                     kInvalidArgument, "overlap");
  EXPECT_THAT(x, TensorEq({1, 2, 3}));
}

// The sequence of each row.
std::vector<int64_t> OwnersOf(const LoD& lod) {
  std::vector<int64_t> owners;
  for (int64_t i = 0; i < lod.sequence_count(); ++i) owners.resize(lod.offsets()[i + 1], i);
  return owners;
}

struct WithSequence {
  auto operator()(float x, float own, float half, float position, int64_t exact) const {
    return std::tuple(x + 16 * own + 256 * half, position, exact);
  }
};

void CheckSequences(const Context& ctx, Dice& dice, const Shape& shape) {
  const LoD lod = dice.AnyLoD(shape[0]);
  Shape each = shape;
  each.SetExtent(0, lod.sequence_count());
  Shape narrow = dice.Narrower(shape);
  narrow.SetExtent(0, lod.sequence_count());
  Array sums = dice.Numbers(shape);
  const Array own = dice.Numbers(each);
  const Array half = dice.Numbers(narrow);
  const DenseTensor x = dice.AnyLayout(ctx, sums, kFloat);
  const DenseTensor a = dice.AnyLayout(ctx, own, kFloat);
  const DenseTensor b = dice.AnyLayout(ctx, half, DataType::kFloat16);
  SCOPED_TRACE(LayoutOf(x) + LayoutOf(a) + LayoutOf(b));
  const auto [y, rounded, exact] = MapSequencesInto<float>(
      ctx, WithSequence(), {dice.Below(2) == 0 ? Out(x) : Out()}, lod, shape, x, PerSequence<>{a},
      PerSequence<Float16>{b}, RowPosition<float>(), RowPosition<int64_t>());
  const Array wide = half.BroadcastTo(each);
  const std::vector<int64_t> owners = OwnersOf(lod);
  const int64_t width = shape.Product(1, shape.rank());
  Array positions = sums;
  for (int64_t i = 0; i < shape.numel(); ++i) {
    const int64_t cell = owners[i / width] * width + i % width;
    const int64_t position = i / width - lod.offsets()[cell / width];
    sums.values[i] += 16 * own.values[cell] + 256 * wide.values[cell];
    positions.values[i] = static_cast<double>(position);
  }
  ASSERT_THAT(y, TensorEq(sums));
  ASSERT_THAT(rounded, TensorEq(positions));
  ASSERT_THAT(exact, TensorEq(positions));
}

TEST_P(Maps, MapSequencesGivesEachRowItsSequencesRowAndItsPosition) {
  Dice dice(4);
  for (int round = 0; round < 200 && !HasFailure(); ++round)
    CheckSequences(ctx(), dice, dice.AnyShape(1 + dice.Below(3), SizeFor(round)));
}

TEST(MapsOnTheCpu, LargeOutputsAreWrittenPastTheCache) {
  Dice dice(5);
  for (const Shape& shape : std::vector<Shape>{{1'900'001}, {380'001, 5}, {1901, 1001}}) {
    CheckSeveral(Context(), dice, shape, shape.rank() == 2);
    CheckSequences(Context(), dice, shape);
  }
}

struct Describe {
  void operator()(SegmentRow at, int64_t column) const {
    out[at.row * width + column] += (at.segment << 36) + (at.position << 16) + column;
  }

  int64_t* out;
  int64_t width;
};

TEST_P(Maps, ForEachInSegmentsVisitsEachElementOnce) {
  Dice dice(6);
  for (int round = 0; round < 64; ++round) {
    const Shape shape = dice.AnyShape(2, SizeFor(round));
    const bool even = round % 3 == 0;
    const int64_t length = shape[0] % 5 == 0 ? 5 : 1;
    const LoD lod =
        even ? LoD::FromLengths({std::vector(shape[0] / length, length)}) : dice.AnyLoD(shape[0]);
    const DenseTensor out = Zeros(ctx(), shape, kLong);
    Launch launch(ctx());
    ForEachInSegments(launch,
                      even ? Segments{nullptr, lod.sequence_count(), length} : launch.Read(lod),
                      shape[0], shape[1], Describe{launch.Write<int64_t>(out), shape[1]});
    std::vector<int64_t> expected(shape.numel());
    int64_t row = 0;
    for (const int64_t owner : OwnersOf(lod)) {
      for (int64_t j = 0; j < shape[1]; ++j)
        Describe{expected.data(), shape[1]}({row, owner, row - lod.offsets()[owner]}, j);
      ++row;
    }
    ASSERT_THAT(out, TensorEq(FromVector(expected, shape)));
  }
}

TEST_P(Maps, StretchesCoverTheBatch) {
  Dice dice(7);
  for (const Shape& shape :
       std::vector<Shape>{{0, 3}, {9, 0}, {9, 3}, {200'000, 1}, {9000, 17}, {5, 40'000}}) {
    const LoD lod = dice.AnyLoD(shape[0]);
    const DenseTensor x = RandomTensor(ctx(), shape, kFloat, 1);
    const DenseTensor each = RandomTensor(ctx(), {lod.sequence_count(), shape[1]}, kFloat, 2);
    const auto blend = [&](const Stretch& part, Out out) {
      const DenseTensor rows = part.Rows(x);
      return MapSequencesInto<float>(ctx(), Blend(), {out}, part.lod(), rows.shape(), rows,
                                     PerSequence<>{part.Sequences(each)});
    };
    EXPECT_THAT(InStretches(ctx(), lod, shape[1], RowFor::kEachRow, shape, kFloat, blend),
                TensorEq(blend(Stretch(lod, 0, 0), {})));
    const auto ignore_out = [&](const Stretch& part, Out /*out*/) { return part.Sequences(each); };
    EXPECT_THAT(
        InStretches(ctx(), lod, shape[1], RowFor::kEachSequence, each.shape(), kFloat, ignore_out),
        TensorEq(each));
  }
}

}  // namespace
}  // namespace loden::test

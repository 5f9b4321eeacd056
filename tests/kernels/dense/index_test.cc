#include "references.h"

namespace loden::test {
namespace {

using enum DataType;
using Tensor = const DenseTensor&;

Shape Replacing(const Shape& shape, int64_t axis, const Shape& extents) {
  int at = shape.Axis(axis);
  Dims replaced = shape.dims().Without(at);
  for (const int64_t extent : extents) replaced = replaced.With(at++, extent);
  return replaced;
}

Array PlainConcat(const Arrays& parts, int64_t axis) {
  Array joined = {WithAxisMoved(parts[0], axis, 0).shape.dims().Without(0).With(0, 0)};
  for (const Array& part : parts) {
    const Array front = WithAxisMoved(part, axis, 0);
    joined.shape.SetExtent(0, joined.shape[0] + front.shape[0]);
    joined.values.insert(joined.values.end(), front.values.begin(), front.values.end());
  }
  return WithAxisMoved(joined, 0, axis);
}

// Every dtype gets a few shapes, and two of them get all.
std::vector<Cases> EveryDtype(const Cases& cases, const std::vector<DataType>& dtypes) {
  std::vector<Cases> both(2, cases);
  both[0].dtypes = {kBFloat16, kFloat32};
  both[1].dtypes = dtypes;
  both[1].shapes = FewShapes();
  return both;
}

std::vector<DataType> MovedTypes() {
  std::vector<DataType> dtypes = RealDataTypes();
  dtypes.insert(dtypes.end(), {kFloat8E4M3, kFloat8E5M2});
  return dtypes;
}

LODEN_TEST(Concat, JoinsAlongAnyAxis) {
  for (const int64_t axis : {0, -1, -2}) {
    const auto with_extent = [=](int64_t extent) {
      return Input{.shape = [=](const Shape& shape) { return Replacing(shape, axis, {extent}); }};
    };
    for (const Cases& cases : EveryDtype({.inputs = {with_extent(3), with_extent(0)},
                                          .min_rank = axis == -2 ? 2 : 1,
                                          .tolerance = Tolerance()},
                                         MovedTypes())) {
      EXPECT_TRUE(MatchesReference(
          ctx(),
          [&](const Context& ctx, Tensor a, Tensor b, Tensor c) {
            return Concat(ctx, {a, b, c}, axis);
          },
          [&](const Array& a, const Array& b, const Array& c) {
            return PlainConcat({a, b, c}, axis);
          },
          cases))
          << axis;
    }
  }
}

LODEN_TEST(Stack, JoinsAlongANewAxis) {
  for (const int64_t axis : {0, -1}) {
    const auto stacked = [&](const Array& a, const Array& b) {
      const Shape layer = a.shape.dims().With(axis == 0 ? 0 : a.shape.rank(), 1);
      return PlainConcat({{layer, a.values}, {layer, b.values}}, axis);
    };
    for (const Cases& cases : EveryDtype({.tolerance = Tolerance()}, MovedTypes())) {
      EXPECT_TRUE(MatchesReference(
          ctx(), [&](const Context& ctx, Tensor a, Tensor b) { return Stack(ctx, {a, b}, axis); },
          stacked, cases))
          << axis;
    }
  }
}

LODEN_TEST(Concat, TakesManyTensors) {
  const DenseTensor x = RandomTensor(ctx(), {3, 500}, kFloat32, 1);
  EXPECT_THAT(Concat(ctx(), x.Chunk(1, 300), 1), TensorEq(x));
  EXPECT_FALSE(Concat(ctx(), {x}).IsAliasOf(x));
}

// Calls `visit(position among the picked, position in x)` for each element that Gather picks.
void ForEachPick(const Shape& x, const Array& indices, int64_t axis,
                 FunctionRef<void(int64_t, int64_t)> visit) {
  const int along = x.Axis(axis);
  const int64_t width = x.Product(along + 1, x.rank());
  int64_t picked = 0;
  for (int64_t block = 0; block < x.Product(0, along); ++block) {
    for (const double index : indices.values) {
      for (int64_t j = 0; j < width; ++j)
        visit(picked++, (block * x[along] + static_cast<int64_t>(index)) * width + j);
    }
  }
}

struct Picking {
  Input Indices() const {
    return {[*this](const Shape& x) { return std::pair<double, double>(0, x[x.Axis(axis)]); },
            [*this](const Shape& /*x*/) { return shape; }, dtype};
  }

  int64_t axis;
  Shape shape;
  DataType dtype;
};

std::vector<Picking> Pickings() {
  return {{0, {37}, kInt64}, {0, {2, 3}, kInt32},   {0, {0}, kInt64},
          {-1, {}, kInt64},  {-1, {3, 11}, kInt32}, {1, {5}, kInt64}};
}

LODEN_TEST(Gather, PicksAlongAnyAxis) {
  for (const Picking& picking : Pickings()) {
    const auto gathered = [&](const Array& x, const Array& indices) {
      Array y = Array::Zeros(Replacing(x.shape, picking.axis, indices.shape));
      ForEachPick(x.shape, indices, picking.axis,
                  [&](int64_t to, int64_t from) { y.values[to] = x.values[from]; });
      return y;
    };
    for (const Cases& cases : EveryDtype({.inputs = {{}, picking.Indices()},
                                          .min_rank = picking.axis == 1 ? 2 : 1,
                                          .empty = false,
                                          .tolerance = Tolerance()},
                                         MovedTypes())) {
      EXPECT_TRUE(MatchesReference(
          ctx(),
          [&](const Context& ctx, Tensor x, Tensor indices) {
            return Gather(ctx, x, indices, picking.axis);
          },
          gathered, cases))
          << picking.axis;
    }
  }
}

LODEN_TEST(ScatterAdd, AddsUpRepeatedIndices) {
  for (const Picking& picking : Pickings()) {
    const auto scattered = [&](const Array& x, const Array& indices, const Array& updates) {
      Array y = x;
      ForEachPick(x.shape, indices, picking.axis,
                  [&](int64_t from, int64_t to) { y.values[to] += updates.values[from]; });
      return y;
    };
    const Input updates = {
        .shape = [&](const Shape& x) { return Replacing(x, picking.axis, picking.shape); }};
    for (const Cases& cases : EveryDtype({.inputs = {{}, picking.Indices(), updates},
                                          .min_rank = picking.axis == 1 ? 2 : 1,
                                          .empty = false},
                                         {kFloat16, kFloat64, kInt32, kInt64})) {
      EXPECT_TRUE(MatchesReference(ctx(), Subject("scatter_add", {{"axis", picking.axis}}),
                                   scattered, cases))
          << picking.axis;
    }
  }
}

LODEN_TEST(ScatterAdd, IsTheGradientOfGather) {
  const auto backward = [](const Context& ctx, Tensor dy, Tensor x, Tensor indices) {
    return ScatterAdd(ctx, Zeros(ctx, x.shape(), x.dtype()), indices, dy, 1);
  };
  EXPECT_TRUE(MatchesNumericGradient(ctx(), Subject("gather", {{"axis", 1}}), backward,
                                     {RandomTensor(ctx(), {2, 4, 3}, kFloat64, 1),
                                      TensorOf(ctx(), {3, 0, 3, 3}, {2, 2}, kInt32)}));
}

LODEN_TEST(ScatterAdd, ManyUpdatesOfOneEntryKeepTheirDigits) {
  for (const DataType dtype : {kBFloat16, kFloat32}) {
    const DenseTensor term = TensorOf(ctx(), {0.7}, dtype);
    const double total = 200'000 * ValuesOf(term)[0];
    EXPECT_THAT(ScatterAdd(ctx(), Zeros(ctx(), {2, 2}, dtype), Zeros(ctx(), {200'000}, kInt64),
                           term.BroadcastTo({200'000, 2})),
                TensorClose({total, total, 0, 0}));
  }
}

LODEN_TEST(ScatterAdd, InPlaceCostsNothingForTheOtherEntries) {
  const DenseTensor table = Zeros(ctx(), {100'000, 4});
  const DenseTensor index = TensorOf(ctx(), {7}, kInt64);
  const DenseTensor update = TensorOf(ctx(), {1, 2, 3, 4}, {1, 4});
  EXPECT_THAT(
      Measure(ctx(), [&](const Context& ctx) { ScatterAdd(ctx, table, index, update, 0, table); }),
      PeakBytes(testing::Lt(10'000)));
  EXPECT_THAT(table.Slice(0, 6, 8), TensorEq({0, 0, 0, 0, 1, 2, 3, 4}));
}

LODEN_TEST(Indexing, MovesComplexNumbers) {
  for (const auto& [part, dtype] : {std::pair(kFloat32, kComplex64), {kFloat64, kComplex128}}) {
    const DenseTensor z = TensorOf(ctx(), Iota(8), {2, 4}, part).Reinterpret(dtype);
    const DenseTensor second = TensorOf(ctx(), {1}, kInt64);
    EXPECT_THAT(Gather(ctx(), z, second), TensorEq({4, 5, 6, 7}));
    EXPECT_THAT(Gather(ctx(), z, second, 1), TensorEq({2, 3, 6, 7}));
    EXPECT_THAT(Concat(ctx(), z.Chunk(0, 2), 1), TensorEq(Iota(8)).WithShape({1, 4}));
  }
}

LODEN_TEST(Indexing, AnIndexOutOfRangeIsAnError) {
  const DenseTensor x = TensorOf(ctx(), Iota(9), {3, 3});
  for (const int64_t axis : {0, 1}) {
    for (const int64_t bad : {int64_t{3}, int64_t{-1}, int64_t{1} << 32, INT64_MIN}) {
      const DenseTensor indices = To(ctx(), FromVector<int64_t>({0, bad, 1}));
      const auto refusal = [&](const char* name) {
        return testing::ThrowsMessage<Error>(
            testing::ContainsRegex(StrCat('^', name, ": .*", bad)));
      };
      EXPECT_THAT([&] { ValuesOf(Gather(ctx(), x, indices, axis)); }, refusal("gather"));
      EXPECT_THAT([&] { ValuesOf(ScatterAdd(ctx(), x, indices, x, axis)); },
                  refusal("scatter_add"));
    }
    const DenseTensor zero = Zeros(ctx(), {1}, kInt32);
    LODEN_EXPECT_ERROR(ValuesOf(Gather(ctx(), x.Slice(axis, 0, 0), zero, axis)), kOutOfRange,
                       "gather: ");
  }
}

TEST(Indexing, ABadIndexOnTheCpuLeavesTheOutputAsItWas) {
  const Context cpu;
  const DenseTensor x = TensorOf(cpu, Iota(4), {2, 2});
  const DenseTensor out = Zeros(cpu, {2, 2});
  const DenseTensor indices = TensorOf(cpu, {1, 2}, kInt64);
  for (const int64_t axis : {0, 1}) {
    EXPECT_THROW(Gather(cpu, x, indices, axis, out), Error);
    EXPECT_THROW(ScatterAdd(cpu, x, indices, x, axis, out), Error);
    EXPECT_THAT(out, TensorEq({0, 0, 0, 0}));
  }
}

LODEN_TEST(Indexing, ErrorsNameTheOperatorAndTheValues) {
  const DenseTensor x = Zeros(ctx(), {2, 3});
  const DenseTensor indices = Zeros(ctx(), {4}, kInt64);
  const auto refuses = [](const char* pattern) {
    return testing::ThrowsMessage<Error>(testing::ContainsRegex(pattern));
  };
  EXPECT_THAT([&] { Concat(ctx(), {}); }, refuses("^concat: .*no tensor"));
  EXPECT_THAT([&] { Concat(ctx(), {x, x.Transpose()}); },
              refuses(R"(^concat: .*\[2, 3\].*\[3, 2\])"));
  EXPECT_THAT([&] { Concat(ctx(), {x, x.Select(1, 0)}, 1); }, refuses(R"(^concat: .*\[2\])"));
  EXPECT_THAT([&] { Concat(ctx(), {x, Cast(ctx(), x, kInt32)}); }, refuses("^concat: .*int32"));
  EXPECT_THAT([&] { Stack(ctx(), {x, x.Slice(0, 0, 1)}); }, refuses(R"(^stack: .*\[1, 3\])"));
  EXPECT_THAT([&] { Stack(ctx(), {x}, 3); }, refuses("^stack: .*axis 3"));
  EXPECT_THAT([&] { Gather(ctx(), x, x); }, refuses("^gather: .*float32"));
  EXPECT_THAT([&] { Gather(ctx(), x, indices, 2); }, refuses("^gather: axis 2"));
  EXPECT_THAT([&] { ScatterAdd(ctx(), x, indices, x); }, refuses(R"(^scatter_add: .*\[4, 3\])"));
  const DenseTensor huge = Zeros(ctx(), {1}, kInt8).BroadcastTo({int64_t{1} << 62});
  EXPECT_THROW(Concat(ctx(), {huge, huge, huge, huge}), Error);
}

}  // namespace
}  // namespace loden::test

// A device picks its way of working by a problem's sizes. These go to each side of every such
// choice, and compare with the CPU. Inputs are small whole numbers, so sums are exact and ties are
// common.

#include <random>
#include <tuple>
#include <vector>

#include "loden/loden.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using DevicePaths = OnEveryTarget;
INSTANTIATE_TEST_SUITE_P(, DevicePaths, testing::Values("sim", "cuda"),
                         [](const auto& test) { return test.param; });

constexpr DataType kFloat = DataType::kFloat32;
constexpr DataType kBrain = DataType::kBFloat16;

DenseTensor Numbers(const Shape& shape, DataType dtype, double low = -3, double high = 4) {
  const Context cpu;
  const DenseTensor drawn = Uniform(cpu, shape, shape.numel(), 0, low, high);
  return Cast(cpu, Cast(cpu, drawn, DataType::kInt64), dtype);
}

// Short and empty sequences, with these among them.
LoD Among(const std::vector<int64_t>& long_lengths) {
  std::mt19937 engine(7);
  std::vector<int64_t> lengths;
  for (const int64_t length : long_lengths) {
    for (int i = 0; i < 40; ++i) lengths.push_back(static_cast<int64_t>(engine() % 9));
    lengths.push_back(length);
  }
  return LoD::FromLengths({lengths});
}

// `compute(ctx, inputs...)` gives on the device what it gives on the CPU, and twice the same bits.
template <typename Compute, typename... Inputs>
void ExpectAsOnCpu(const Context& ctx, double tolerance, const Compute& compute,
                   const Inputs&... inputs) {
  const DenseTensor expected = compute(Context(), inputs...);
  const DenseTensor actual = compute(ctx, To(ctx, inputs)...);
  EXPECT_THAT(actual, TensorClose(expected).Within(tolerance, tolerance));
  EXPECT_THAT(compute(ctx, To(ctx, inputs)...), TensorEq(actual));
}

TEST_P(DevicePaths, SequencesOfEveryLength) {
  for (const auto& [width, lod] : {std::pair<int64_t, LoD>{1, Among({70, 3000, 600'000, 129})},
                                   {1, LoD::FromLengths({{300'001, 777, 20'000}})},
                                   {3, Among({65, 1000, 20'000})},
                                   {16, Among({17, 300, 5000, 4097})},
                                   {40, Among({33, 64, 4000})},
                                   {131, Among({9000})}}) {
    for (const DataType dtype : {kFloat, kBrain}) {
      SCOPED_TRACE(StrCat(dtype, " rows of ", width, ", at most ", lod.max_length()));
      const double tolerance = dtype == kFloat ? 1e-5 : 1e-2;
      const LoDTensor x(Numbers({lod.row_count(), width}, dtype), lod);
      const DenseTensor dy = Numbers({lod.sequence_count(), width}, dtype);
      for (const Pool mode : {Pool::kSum, Pool::kMax}) {
        ExpectAsOnCpu(
            ctx(), 0,
            [=](const auto& on, const auto& a) { return SequencePool(on, a, mode).values(); }, x);
      }
      ExpectAsOnCpu(
          ctx(), 0,
          [](const auto& on, const auto& slopes, const auto& a) {
            return SequencePoolGrad(on, slopes, a, Pool::kMin).values();
          },
          dy, x);
      ExpectAsOnCpu(
          ctx(), tolerance,
          [](const auto& on, const auto& a) { return SequenceSoftmax(on, a).values(); }, x);
    }
  }
}

TEST_P(DevicePaths, RowsOfEveryShape) {
  for (const Shape& shape :
       {Shape{5000, 3}, Shape{700, 33}, Shape{150, 1024}, Shape{9, 5001}, Shape{5, 6144},
        Shape{3, 12'288}, Shape{2, 140'000}, Shape{1100, 260}}) {
    const DenseTensor x = Numbers(shape, kFloat);
    for (const int64_t axis : {0, 1}) {
      SCOPED_TRACE(StrCat("axis ", axis, " of ", shape));
      ExpectAsOnCpu(ctx(), 0, [=](const auto& on, const auto& a) { return Sum(on, a, axis); }, x);
      ExpectAsOnCpu(
          ctx(), 0, [=](const auto& on, const auto& a) { return CumSum(on, a, axis); }, x);
      ExpectAsOnCpu(
          ctx(), 0, [=](const auto& on, const auto& a) { return ArgMax(on, a, axis); }, x);
      ExpectAsOnCpu(
          ctx(), 1e-5, [=](const auto& on, const auto& a) { return Softmax(on, a, axis); }, x);
    }
    SCOPED_TRACE(StrCat(shape));
    ExpectAsOnCpu(
        ctx(), 0,
        [](const auto& on, const auto& a) { return std::get<2>(LayerNormGrad(on, a, a)); }, x);
    ExpectAsOnCpu(
        ctx(), 0, [](const auto& on, const auto& a) { return Contiguous(on, a.Transpose()); }, x);
  }
}

TEST_P(DevicePaths, RanksFewOrManyOfShortOrLongRuns) {
  const LoD lod = Among({500, 4096, 4097, 30'000});
  for (const DataType dtype : {kFloat, DataType::kFloat64}) {
    for (const int64_t k : {5, 64, 65}) {
      SCOPED_TRACE(StrCat(k, " of ", dtype));
      for (const Shape& shape : {Shape{3, 100}, Shape{200, 600}, Shape{3, 20'000}, Shape{50'000}}) {
        ExpectAsOnCpu(
            ctx(), 0, [=](const auto& on, const auto& a) { return std::get<1>(TopK(on, a, k)); },
            Numbers(shape, dtype, -2000, 2000));
      }
      ExpectAsOnCpu(
          ctx(), 0,
          [=](const auto& on, const auto& a) {
            return std::get<1>(SequenceTopK(on, a, k)).values();
          },
          LoDTensor(Numbers({lod.row_count(), 2}, dtype, -2000, 2000), lod));
    }
  }
}

TEST_P(DevicePaths, MultipliesBatchesOfSingleRowsInAnyLayout) {
  const DenseTensor b = Numbers({256, 8}, kFloat);
  ExpectAsOnCpu(
      ctx(), 0,
      [](const auto& on, const auto& x, const auto& y) {
        return MatMul(on, x.BroadcastTo({4, 1, 256}), y);
      },
      Numbers({1, 1, 256}, kFloat), b);
  ExpectAsOnCpu(
      ctx(), 0,
      [](const auto& on, const auto& x, const auto& y) {
        return MatMul(on, x.Slice(2, 0, 512, 2), y);
      },
      Numbers({4, 1, 512}, kFloat), b);
}

TEST_P(DevicePaths, ALayerRoundsOnlyAfterItsBias) {
  const DenseTensor ones = Full(ctx(), {1, 257}, 1, kBrain);
  EXPECT_THAT(Linear(ctx(), ones, ones.Transpose(), Full(ctx(), {1}, -256, kBrain)), TensorEq({1}));
}

TEST_P(DevicePaths, ScattersRareAndCommonIndices) {
  for (const int64_t count : {700, 40'000}) {
    for (const int64_t height : {2, 300, 70'000}) {
      for (const int64_t width : {1, 8}) {
        SCOPED_TRACE(StrCat(count, " rows of ", width, " into ", height));
        ExpectAsOnCpu(
            ctx(), 0,
            [](const auto& on, const auto& x, const auto& ids, const auto& rows) {
              return ScatterAdd(on, x, ids, rows);
            },
            Numbers({height, width}, kFloat),
            Numbers({count}, DataType::kInt64, 0, static_cast<double>(height) - 0.5),
            Numbers({count, width}, kFloat));
      }
    }
  }
}

}  // namespace
}  // namespace loden::test

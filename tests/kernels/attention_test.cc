#include "loden/kernels/sequence/attention.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "loden/memory/allocators/limit_allocator.h"
#include "loden/memory/default_allocator.h"
#include "loden/tests/kit/counting_pool.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/targets.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

constexpr DataType kFloat = DataType::kFloat32;

Expected PlainAttention(const LoDTensor& query, const LoDTensor& key, const LoDTensor& value,
                        bool causal, double scale) {
  const int64_t heads = query.values().extent(1);
  const int64_t width = query.values().extent(2);
  const int64_t value_width = value.values().extent(2);
  const Doubles q = ValuesOf(query.values());
  const Doubles k = ValuesOf(key.values());
  const Doubles v = ValuesOf(value.values());
  Expected expected{value.values().shape(), Doubles(v.size()), Doubles(v.size())};
  int64_t begin = 0;
  for (const int64_t length : query.lod().lengths()) {
    for (int64_t at = begin * heads; at < (begin + length) * heads; ++at) {
      const auto seen = [&](int64_t j) { return (begin + j) * heads + at % heads; };
      Doubles weights(causal ? at / heads - begin + 1 : length);
      for (int64_t j = 0; j < std::ssize(weights); ++j) {
        for (int64_t c = 0; c < width; ++c)
          weights[j] += scale * q[at * width + c] * k[seen(j) * width + c];
      }
      const double peak = std::ranges::max(weights);
      double total = 0;
      for (double& weight : weights) total += weight = std::exp(weight - peak);
      for (int64_t j = 0; j < std::ssize(weights); ++j) {
        for (int64_t c = 0; c < value_width; ++c) {
          const double term = weights[j] / total * v[seen(j) * value_width + c];
          expected.values[at * value_width + c] += term;
          expected.scales[at * value_width + c] += std::abs(term);
        }
      }
    }
    begin += length;
  }
  return expected;
}

LoDTensor RandomHeads(const Context& ctx, const LoD& lod, int64_t heads, int64_t width,
                      DataType dtype, uint64_t seed) {
  return {RandomTensor(ctx, {lod.row_count(), heads, width}, dtype, seed), lod};
}

LODEN_SUITE_ON_EVERY_TARGET(Attention);

TEST_P(Attention, MatchesAPlainLoopOnRandomBatches) {
  constexpr std::array<int64_t, 7> kHeadWidths = {1, 2, 5, 16, 18, 33, 72};
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 160; ++trial) {
    std::vector<int64_t> lengths(random() % 14);
    for (int64_t& length : lengths) length = random() % (random() % 4 == 0 ? 40 : 5);
    if (trial % 5 == 0 && !lengths.empty()) lengths[random() % lengths.size()] = 120 + trial;
    const LoD lod = LoD::FromLengths({{std::ssize(lengths), 0}, lengths});
    const int64_t heads = 1 + random() % 3;
    const int64_t width = kHeadWidths[random() % kHeadWidths.size()];
    const DataType dtype = kFloatTypes[trial % 4];
    const LoDTensor query = RandomHeads(ctx(), lod, heads, width, dtype, random());
    const LoDTensor key = RandomHeads(ctx(), lod, heads, width, dtype, random());
    const LoDTensor value =
        RandomHeads(ctx(), lod, heads, kHeadWidths[random() % kHeadWidths.size()], dtype, random());
    const bool causal = random() % 2 == 0;
    const LoDTensor result = SequenceAttention(ctx(), query, key, value, causal);
    ASSERT_EQ(result.lod(), lod);
    ASSERT_TRUE(
        IsClose(result.values(), PlainAttention(query, key, value, causal, 1 / std::sqrt(width))))
        << lod << query.values().shape() << value.values().shape() << causal;
  }
}

TEST_P(Attention, TakesViewsAndAScale) {
  const LoD lod = LoD::FromLengths({{3, 70, 1}});
  for (const DataType dtype : kFloatTypes) {
    const DenseTensor fused = RandomTensor(ctx(), {74, 3, 13}, dtype, 1);
    const LoDTensor query(fused.Slice(2, 0, 4), lod);
    const LoDTensor key(fused.Slice(2, 5, 9), lod);
    const LoDTensor value(Scattered(ctx(), fused), lod);
    for (const double scale : {-0.3, 0.0}) {
      EXPECT_TRUE(IsClose(SequenceAttention(ctx(), query, key, value, false, scale).values(),
                          PlainAttention(query, key, value, false, scale)));
    }
  }
}

TEST_P(Attention, LargeScoresPickOneValue) {
  const LoD lod = LoD::FromLengths({{300}});
  const LoDTensor x(TensorOf(ctx(), Iota(300), {300, 1, 1}), lod);
  const LoDTensor ones(TensorOf(ctx(), Doubles(300, 1), {300, 1, 1}), lod);
  EXPECT_TRUE(Holds(SequenceAttention(ctx(), ones, x, x, true, 4000).values(), Iota(300)));
  EXPECT_TRUE(Holds(SequenceAttention(ctx(), ones, x, x, false, -4000).values(), Doubles(300, 0)));
}

TEST_P(Attention, NanAndInfinitiesReachOnlyTheRowsThatSeeThem) {
  const LoD lod = LoD::FromLengths({{2, 3, 2, 40}});
  for (const DataType dtype : kFloatTypes) {
    const LoDTensor clean(TensorOf(ctx(), Doubles(47 * 2, 1), {47, 1, 2}, dtype), lod);
    for (const double bad : {kNan, kInf, -kInf}) {
      Doubles values(47 * 2, 1);
      values[3 * 2] = values[30 * 2 + 1] = bad;
      const LoDTensor x(TensorOf(ctx(), values, {47, 1, 2}, dtype), lod);
      for (const bool causal : {false, true}) {
        EXPECT_TRUE(IsClose(SequenceAttention(ctx(), clean, clean, x, causal, 1).values(),
                            PlainAttention(clean, clean, x, causal, 1)));
        EXPECT_TRUE(IsClose(SequenceAttention(ctx(), clean, x, clean, causal, 1).values(),
                            PlainAttention(clean, x, clean, causal, 1)));
        EXPECT_TRUE(IsClose(SequenceAttention(ctx(), x, clean, clean, causal, 1).values(),
                            PlainAttention(x, clean, clean, causal, 1)));
      }
    }
  }
}

TEST_P(Attention, OneLongSequenceIsSharedOutInLittleMemoryWithTheSameBits) {
  const LoDTensor x = RandomHeads(ctx(), LoD::FromLengths({{1, 1500, 2}}), 1, 4, kFloat, 1);
  const Place place = ctx().place();
  const auto run_on = [&](const std::shared_ptr<ThreadPool>& pool) {
    const auto limited = std::make_shared<LimitAllocator>(DefaultAllocator(place), 256 << 10);
    const Context small(place, {.allocator = limited, .thread_pool = pool});
    return SequenceAttention(small, x, x, x).values();
  };
  const auto counting = std::make_shared<CountingPool>();
  EXPECT_TRUE(Holds(run_on(MakeThreadPool(3)), ValuesOf(run_on(counting))));
  EXPECT_EQ(counting->TakeCount() > 0, place.is_cpu());
}

TEST_P(Attention, ErrorsNameTheValues) {
  const LoD lod = LoD::FromLengths({{1, 2}});
  const auto zeros = [&](const Shape& shape) { return LoDTensor(Zeros(ctx(), shape), lod); };
  const LoDTensor x = zeros({3, 2, 4});
  const LoDTensor flat(x.values(), {});
  LODEN_EXPECT_ERROR(SequenceAttention(ctx(), x, zeros({3, 2, 5}), x), kInvalidArgument,
                     "sequence_attention: query [3, 2, 4], key [3, 2, 5] and value [3, 2, 4]");
  LODEN_EXPECT_ERROR(SequenceAttention(ctx(), x, x, zeros({3, 8})), kInvalidArgument, "[3, 8]");
  LODEN_EXPECT_ERROR(SequenceAttention(ctx(), flat, flat, flat), kInvalidArgument, "no levels");
  LODEN_EXPECT_ERROR(SequenceAttention(ctx(), x, x, {x.values(), LoD::FromLengths({{3}})}),
                     kInvalidArgument, "value has the LoD [[0, 3]], not [[0, 1, 3]]");
  LODEN_EXPECT_ERROR(SequenceAttention(ctx(), x, Cast(ctx(), x, DataType::kFloat64), x),
                     kInvalidArgument, "not float64");
  LODEN_EXPECT_ERROR(SequenceAttention(ctx(), x, x, x, false, kInf), kInvalidArgument,
                     "not finite");
  EXPECT_EQ(SequenceAttention(ctx(), x, x, zeros({3, 2, 0})).values().shape(), Shape({3, 2, 0}));
}

}  // namespace
}  // namespace loden::test

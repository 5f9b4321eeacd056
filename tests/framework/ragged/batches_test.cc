#include <algorithm>
#include <random>

#include "loden/framework/lod_batches.h"
#include "loden/framework/nested.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<int64_t>;

LoD Offsets(const std::vector<LoD::Level>& levels) { return LoD::FromOffsets(levels); }
LoD OneLevel(const Numbers& lengths) { return LoD::FromLengths({lengths}); }

LoDTensor Numbered(const LoD& lod) { return {TensorOf(Context(), Iota(lod.row_count())), lod}; }

bool Shares(const LoD& a, int a_level, const LoD& b, int b_level) {
  return a.offsets(a_level).data() == b.offsets(b_level).data();
}

LoD RandomLoD(std::mt19937_64& random, int depth) {
  std::vector<Numbers> levels;
  for (size_t count = random() % 8; std::ssize(levels) < depth;) {
    Numbers& lengths = levels.emplace_back(std::exchange(count, 0));
    for (int64_t& length : lengths) count += length = static_cast<int64_t>(random() % 4);
  }
  return LoD::FromLengths(levels);
}

TEST(LoDLevels, ConvertToAndFromSegmentIds) {
  EXPECT_EQ(LoDFromSegmentIds({1, 1, 3}), OneLevel({0, 2, 0, 1}));
  EXPECT_EQ(LoDFromSegmentIds({0}, 3), OneLevel({1, 0, 0}));
  EXPECT_EQ(LoDFromSegmentIds({}), OneLevel({}));
  const LoD lod = LoD::FromLengths({{1, 2}, {2, 0, 1}});
  EXPECT_THAT(SegmentIds(lod), ElementsAre(0, 0, 2));
  EXPECT_THAT(SegmentIds(lod, 0), ElementsAre(0, 1, 1));
  LODEN_EXPECT_ERROR(LoDFromSegmentIds({0, 2, 1}), kInvalidArgument, "id 1 at position 2");
  LODEN_EXPECT_ERROR(LoDFromSegmentIds({-1}), kInvalidArgument, "id -1 at position 0");
  LODEN_EXPECT_ERROR(LoDFromSegmentIds({2}, 2), kOutOfRange, "id 2 is out of range for 2");
  LODEN_EXPECT_ERROR(LoDFromSegmentIds({}, -1), kOutOfRange, "-1 sequences");
  LODEN_EXPECT_ERROR(LoDFromSegmentIds({INT64_MAX}), kOutOfRange, "cannot have");
}

TEST(LoDLevels, RefuseAFallThatWrapsAround) {
  LODEN_EXPECT_ERROR(Offsets({{0, INT64_MAX, INT64_MIN, -1, 0}}), kInvalidArgument, "position 2");
}

TEST(LoDLevels, HaveAbsoluteOffsets) {
  const LoD lod = Offsets({{0, 2}, {0, 1, 3}, {0, 2, 4, 5}});
  EXPECT_THAT(AbsoluteOffsets(lod),
              ElementsAre(ElementsAre(0, 5), ElementsAre(0, 2, 5), ElementsAre(0, 2, 4, 5)));
  EXPECT_THAT(AbsoluteOffsets(lod, 0), ElementsAre(0, 5));
  EXPECT_EQ(AbsoluteOffsets(lod, -1).data(), lod.offsets().data());
  LODEN_EXPECT_ERROR(AbsoluteOffsets(lod, int64_t{1} << 32), kOutOfRange, "no level 4294967296");
}

TEST(LoDLevels, AreAddedAndDroppedAnywhere) {
  const LoD lod = LoD::FromLengths({{2, 1}, {3, 4, 2}});
  EXPECT_EQ(WithoutLevel(lod, 0), OneLevel({3, 4, 2}));
  EXPECT_EQ(WithoutLevel(Numbered(lod), -1).lod(), OneLevel({7, 2}));
  EXPECT_EQ(WithLevel(lod, 0, {0, 2}), LoD::FromLengths({{2}, {2, 1}, {3, 4, 2}}));
  const LoD deeper = WithLevel(lod, 1, {0, 1, 2, 2, 3, 3});
  EXPECT_EQ(deeper, LoD::FromLengths({{2, 3}, {1, 1, 0, 1, 0}, {3, 4, 2}}));
  EXPECT_TRUE(Shares(deeper, -1, lod, -1));
  EXPECT_EQ(WithoutLevel(deeper, 1), lod);
  EXPECT_EQ(WithLevel(Numbered(lod), 2, {0, 3, 5, 7, 9}).lod(),
            LoD::FromLengths({{2, 1}, {1, 2, 1}, {3, 2, 2, 2}}));
  LODEN_EXPECT_ERROR(WithLevel(lod, 1, {0, 1, 3}), kInvalidArgument, "crosses the boundary at 2");
  LODEN_EXPECT_ERROR(WithLevel(lod, 2, {0, 2, 0}), kInvalidArgument, "level 2, position 2");
  LODEN_EXPECT_ERROR(WithLevel(lod, 1, {0, 2}), kInvalidArgument, "ends at 2, not at 3");
  LODEN_EXPECT_ERROR(WithLevel(lod, 1, {}), kInvalidArgument, "level 1 has no offsets");
  LODEN_EXPECT_ERROR(WithLevel(lod, 3, {0}), kOutOfRange, "position 3");
}

TEST(Nested, GoesBothWays) {
  const Nested<int32_t, 2> documents = {{{7, 3}, {}}, {}, {{1, 1, 2}}};
  const LoDTensor x = FromNested(documents);
  EXPECT_THAT(x, TensorEq({7, 3, 1, 1, 2}).WithLengths({{2, 0, 1}, {2, 0, 3}}));
  EXPECT_EQ((ToNested<int32_t, 2>(To(Context("sim"), x))), documents);
  EXPECT_EQ(FromNested(Nested<bool, 1>()).lod(), OneLevel({}));
  EXPECT_THAT(ToNested<float>({TensorOf(Context(), Iota(4), {2, 2}), OneLevel({1, 1})}),
              ElementsAre(ElementsAre(0, 1), ElementsAre(2, 3)));
  LODEN_EXPECT_ERROR(ToNested<int32_t>(x), kInvalidArgument, "depth 1, not 2");
}

TEST(Batches, AreSlicedAtAnyLevelAsViews) {
  const LoDTensor x = Numbered(
      Offsets({{0, 2, 4, 5}, {0, 1, 6, 8, 10, 11}, {0, 2, 5, 7, 10, 12, 15, 17, 20, 24, 26, 29}}));
  const LoDTensor slice = SliceSequences(x, 0, 1, 2);
  EXPECT_THAT(slice,
              TensorEq(x.values().Slice(0, 15, 26)).WithLengths({{2}, {2, 2}, {2, 3, 4, 2}}));
  EXPECT_TRUE(slice.values().IsAliasOf(x.values()));
  EXPECT_EQ(RowRange(x.lod(), 0, 1, 2), (std::pair<int64_t, int64_t>(15, 26)));
  EXPECT_THAT(SliceSequences(x, -1, 1, 2), TensorEq({2, 3, 4}).WithLengths({{3}}));
  EXPECT_EQ(SliceSequences(x.lod(), 1, 5, 5), Offsets({{0}, {0}}));
  EXPECT_TRUE(Shares(SliceSequences(x.lod(), 1, 0, 5), 1, x.lod(), 2));
  LODEN_EXPECT_ERROR(SliceSequences(x, 0, 2, 4), kOutOfRange, "[2, 4) are out of range for the 3");
  LODEN_EXPECT_ERROR(SliceSequences(x.lod(), 0, 2, 1), kOutOfRange, "[2, 1)");
  LODEN_EXPECT_ERROR(SequenceAt(x, 3), kOutOfRange, "sequence 3");
}

TEST(Batches, AreIteratedAsViews) {
  std::vector<Doubles> seen;
  for (const LoDTensor& document : Sequences(Numbered(LoD::FromLengths({{2, 0, 1}, {1, 0, 2}})))) {
    for (const LoDTensor& sentence : Sequences(document)) {
      EXPECT_EQ(sentence.lod().depth(), 0);
      seen.push_back(ValuesOf(sentence.values()));
    }
  }
  EXPECT_EQ(seen, (std::vector<Doubles>{{0}, {}, {1, 2}}));
}

TEST(Batches, AreSplitAndMerged) {
  const LoD lod = Offsets({{0, 2, 4, 5, 6}, {0, 1, 6, 8, 13, 15, 20}});
  const std::vector<LoD> halves = SplitBatch(lod, 2);
  EXPECT_THAT(halves,
              ElementsAre(Offsets({{0, 2, 4}, {0, 1, 6, 8, 13}}), Offsets({{0, 1, 2}, {0, 2, 7}})));
  EXPECT_EQ(AppendLoD(halves[0], halves[1]), lod);
  EXPECT_TRUE(Shares(AppendLoD(Offsets({{0}, {0}}), lod), 1, lod, 1));
  EXPECT_THAT(SplitBatch(OneLevel({9, 1, 1, 1}), 2, Balance::kRows),
              ElementsAre(OneLevel({9}), OneLevel({1, 1, 1})));
  EXPECT_THAT(SplitBatch(OneLevel({9, 1, 1}), 3, Balance::kRows),
              ElementsAre(OneLevel({9}), OneLevel({1}), OneLevel({1})));
  LODEN_EXPECT_ERROR(SplitBatch(lod, 0), kInvalidArgument, "0 pieces");
  LODEN_EXPECT_ERROR(AppendLoD(lod, OneLevel({})), kInvalidArgument, "depth 1, not 2");
  const LoD huge = OneLevel({INT64_MAX});
  LODEN_EXPECT_ERROR(AppendLoD(huge, huge), kOutOfRange, "overflow");
  LODEN_EXPECT_ERROR(PickSequences(huge, {0, 0}), kOutOfRange, "overflow");
}

// The fewest rows that the largest of `count` pieces can have, from the sequence `first` on.
int64_t BestSplit(const LoD::Level& starts, size_t first, int64_t count) {
  int64_t best = starts.back() - starts[first];
  for (size_t cut = first; count > 1 && cut < starts.size(); ++cut)
    best = std::min(best, std::max(starts[cut] - starts[first], BestSplit(starts, cut, count - 1)));
  return best;
}

TEST(Batches, RandomOnesSurviveBeingTakenApart) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 300; ++round) {
    const LoD lod = RandomLoD(random, 1 + round % 3);
    const int64_t count = 1 + round % 5;
    SCOPED_TRACE(StrCat(lod, " in ", count));
    for (const Balance balance : {Balance::kSequences, Balance::kRows}) {
      EXPECT_THAT(SplitBatch(Numbered(lod), count, balance), testing::SizeIs(count));
      EXPECT_EQ(MergeLoDs(SplitBatch(lod, count, balance)), lod);
    }
    EXPECT_EQ(
        std::ranges::max(SplitBatch(lod, count, Balance::kRows), {}, &LoD::row_count).row_count(),
        BestSplit(AbsoluteOffsets(lod, 0), 0, count));
    EXPECT_EQ(LoDFromSegmentIds(SegmentIds(lod), lod.sequence_count()), OneLevel(lod.lengths()));

    const int level = round % 2 * (lod.depth() - 1);
    Numbers indices;
    std::vector<LoD> slices = {SliceSequences(lod, level, 0, 0)};
    while (std::ssize(indices) < lod.sequence_count(level)) {
      indices.push_back(static_cast<int64_t>(random() % lod.sequence_count(level)));
      slices.push_back(SliceSequences(lod, level, indices.back(), indices.back() + 1));
    }
    EXPECT_EQ(PickSequences(lod, indices, level), MergeLoDs(slices));
  }
}

}  // namespace
}  // namespace loden::test

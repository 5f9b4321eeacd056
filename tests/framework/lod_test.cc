#include "loden/framework/lod.h"

#include "loden/tests/core/support.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/tensors.h"
#include "test_operators.h"

namespace loden::test {
namespace {

using testing::ElementsAre;

TEST(LoD, DescribesEachLevel) {
  const LoD lod = LoD::FromLengths({{2, 0, 1}, {3, 4, 2}});
  EXPECT_EQ(lod.depth(), 2);
  EXPECT_THAT(lod.offsets(0), ElementsAre(0, 2, 2, 3));
  EXPECT_THAT(lod.lengths(), ElementsAre(3, 4, 2));
  EXPECT_EQ(lod.sequence_count(-2), 3);
  EXPECT_EQ(lod.max_length(), 4);
  EXPECT_EQ(lod.row_count(), 9);
  EXPECT_EQ(lod.WithoutLastLevel().row_count(), 3);
  EXPECT_EQ(StrCat(lod), "[[0, 2, 2, 3], [0, 3, 7, 9]]");
  LODEN_EXPECT_ERROR(lod.WithoutLastLevel().offsets(1), kOutOfRange, "depth 1 has no level 1");
  LODEN_EXPECT_ERROR(LoD().WithoutLastLevel(), kInvalidArgument, "no levels");
}

TEST(LoD, ComparesByValue) {
  const LoD lod = LoD::FromLengths({{2, 1}, {3, 4, 2}});
  EXPECT_EQ(lod, LoD::FromOffsets({{0, 2, 3}, {0, 3, 7, 9}}));
  EXPECT_NE(lod, LoD::FromOffsets({{0, 2, 3}, {0, 3, 6, 9}}));
  EXPECT_NE(lod, lod.WithoutLastLevel());
  EXPECT_EQ(lod.WithoutLastLevel(), LoD::FromLengths({{2, 1}}));
  EXPECT_EQ(LoD(), LoD::FromOffsets({}));
}

TEST(LoD, AnEmptyBatchIsOrdinary) {
  const LoD empty = LoD::FromOffsets({{0}});
  EXPECT_EQ(empty, LoD::FromLengths({{}}));
  EXPECT_EQ(empty.max_length(), 0);
  EXPECT_EQ(LoDTensor(DenseTensor(), empty).lod().sequence_count(), 0);
}

TEST(LoD, BadOffsetsNameTheLevelAndThePosition) {
  LODEN_EXPECT_ERROR(LoD::FromOffsets({{0, 2, 0}}), kInvalidArgument, "level 0, position 2");
  LODEN_EXPECT_ERROR(LoD::FromOffsets({{0, 1}, {1, 2}}), kInvalidArgument, "level 1, position 0");
  LODEN_EXPECT_ERROR(LoD::FromOffsets({{0, 3}, {0, 1, 2}}), kInvalidArgument,
                     "level 0, position 1: it ends at 3, but level 1 has 2");
  LODEN_EXPECT_ERROR(LoD::FromOffsets({{0}, {}}), kInvalidArgument, "level 1 has no offsets");
  LODEN_EXPECT_ERROR(LoD::FromLengths({{2}, {1, -1}}), kInvalidArgument, "level 1, position 1");
  LODEN_EXPECT_ERROR(LoD::FromLengths({{INT64_MAX, 1}}), kInvalidArgument, "overflows");
  const LoD three_rows = LoD::FromLengths({{1, 2}});
  LODEN_EXPECT_ERROR(LoDTensor(Zeros(Context(), {4}), three_rows), kInvalidArgument,
                     "level 0, position 2: it ends at row 3, but the values have shape [4]");
  LODEN_EXPECT_ERROR(LoDTensor(Zeros(Context(), {}), three_rows), kInvalidArgument, "shape []");
}

TEST(LoD, IsNotChangedThroughTheLevelItWasMadeFrom) {
  LoD::Level level = {0, 1, 3};
  const LoD lod = LoD::FromOffsets({level});
  level[1] = 5;
  EXPECT_THAT(lod.offsets(), ElementsAre(0, 1, 3));
}

TEST(LoD, EachLevelIsUploadedOnceWhoeverReadsIt) {
  const Context ctx("sim");
  const LoDTensor x(Zeros(ctx, {9}), LoD::FromLengths({{2, 1}, {3, 4, 2}}));
  const Meter meter;
  OnThreads(3, [&](int /*thread*/) {
    const Context own = ctx.WithNewStream();
    const LoDTensor words = lengths(own, x);
    EXPECT_TRUE(Holds(lengths(own, words).values(), {2, 1}));
    EXPECT_TRUE(Holds(words.values(), {3, 4, 2}));
  });
  EXPECT_EQ(meter.Read().uploads, 2);
  EXPECT_EQ(meter.Read().uploaded_bytes, 7 * sizeof(int64_t));
}

TEST(LoD, OneMadeOnADeviceCostsOneDownloadAndNoUpload) {
  const Context ctx("sim");
  const Meter meter;
  const LoDTensor x(Zeros(ctx, {6}), LoD::FromOffsets({MakePairOffsets(ctx, 3)}));
  const LoDTensor result = lengths(ctx, x);
  EXPECT_THAT(x.lod().lengths(), ElementsAre(2, 2, 2));
  ctx.Synchronize();
  EXPECT_EQ(meter.Read().downloads, 1);
  EXPECT_EQ(meter.Read().uploads, 0);
  EXPECT_TRUE(Holds(result.values(), {2, 2, 2}));
}

}  // namespace
}  // namespace loden::test

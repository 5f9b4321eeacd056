// Sizes at which 32-bit indices and running float32 totals go wrong.

#include "loden/loden.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using enum DataType;

// Each extent is small, but there are more than 2^31 elements.
constexpr int64_t kSide = 1291;
static_assert(kSide * kSide * kSide > INT32_MAX);

constexpr const char* kTooSlow = "indices are alike for every instruction set, and sim is slow";

bool IsBest(const std::string& target) {
  return target == NameOf(SupportedIsa()) || target == "cuda";
}

DenseTensor LastRow(const DenseTensor& cube) { return cube.Select(0, -1).Select(0, -1); }

LODEN_TEST(Past31Bits, FillCopyAndMap) {
  if (!IsBest(GetParam())) GTEST_SKIP() << kTooSlow;
  const DenseTensor cube = Full(ctx(), {kSide, kSide, kSide}, 7, kInt8);
  EXPECT_THAT(LastRow(cube), TensorEq(Doubles(kSide, 7)));

  const DenseTensor row = RandomTensor(ctx(), {kSide}, kInt8, 1);
  Copy(ctx(), cube.Transpose(0, 1), row);
  EXPECT_THAT(LastRow(cube), TensorEq(row));
  Add(ctx(), cube, row.Reshape({kSide, 1, 1}), cube);
  const DenseTensor expected = Add(ctx(), row, row.Select(0, -1));
  EXPECT_THAT(LastRow(cube), TensorEq(expected));
  EXPECT_THAT(LastRow(Clone(ctx(), cube)), TensorEq(expected));
}

LODEN_TEST(Past31Bits, ReduceWithLittleMemory) {
  if (!IsBest(GetParam())) GTEST_SKIP() << kTooSlow;
  const Place place = ctx().place();
  const Context frugal(
      place, {.allocator = std::make_shared<LimitAllocator>(DefaultAllocator(place), 256 << 20)});
  const DenseTensor cube = Full(ctx(), {kSide, kSide, kSide}, 1, kBool);
  Fill(ctx(), LastRow(cube).Select(0, -1), 0);
  EXPECT_THAT(Sum(frugal, cube), TensorEq({static_cast<double>(cube.numel() - 1)}));
  for (const int64_t axis : {0, 2})
    EXPECT_THAT(Sum(frugal, cube, axis).Select(0, -1).Slice(0, -2, kSide),
                TensorEq({kSide, kSide - 1}));
}

LODEN_TEST(Past31Bits, GatherToTheFarEnd) {
  if (!IsBest(GetParam())) GTEST_SKIP() << kTooSlow;
  const DenseTensor table = RandomTensor(ctx(), {50, kSide}, kInt8, 1);
  const DenseTensor ids = RandomTensor(ctx(), {kSide, kSide}, kInt32, 2);
  EXPECT_THAT(LastRow(Gather(ctx(), table, ids)), TensorEq(Gather(ctx(), table, LastRow(ids))));
}

// Kernels touch only the ends, so this is quick on every target.
LODEN_TEST(Past31Bits, ReachTheFarEnd) {
  const DenseTensor cube = Zeros(ctx(), {kSide, kSide, kSide}, kInt8);
  const DenseTensor plane = RandomTensor(ctx(), {kSide, kSide}, kInt8, 1);
  Copy(ctx(), cube.Select(0, -1).Transpose(), plane);
  EXPECT_THAT(Gather(ctx(), cube, TensorOf(ctx(), {kSide - 1}, Shape(), kInt32)),
              TensorEq(plane.Transpose()));
  const DenseTensor ends = cube.Slice(0, 0, kSide, kSide - 1).Select(1, -1);
  Copy(ctx(), ends.Select(0, 0), plane.Select(1, -1));
  EXPECT_THAT(Sub(ctx(), ends, plane.Select(1, -1)), TensorEq(Doubles(2 * kSide, 0)));
}

// One running float32 total of 51.2 million such values stops growing, at a mean of 0.33.
LODEN_TEST(LongSums, KeepFiveDigits) {
  const int64_t repeats = IsBest(GetParam()) ? 512'000 : 25'600;
  const DenseTensor period = TensorOf(ctx(), RandomArray({100, 3}, kFloat32, 0.478, 0.482, 1),
                                      kFloat32, Layout::kContiguous);
  const DenseTensor x = Clone(ctx(), period.BroadcastTo({repeats, 100, 3})).Reshape({-1, 3});
  Doubles means(3);
  for (int i = 0; const double value : ValuesOf(period)) means[i++ % 3] += value / 100;
  EXPECT_THAT(Mean(ctx(), x, 0), TensorClose(means));
  EXPECT_THAT(Sum(ctx(), x),
              TensorClose({(means[0] + means[1] + means[2]) * 100 * static_cast<double>(repeats)}));
}

}  // namespace
}  // namespace loden::test

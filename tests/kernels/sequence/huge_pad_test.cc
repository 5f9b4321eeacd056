// More than 2^31 elements, along axes that are each small.

#include "loden/loden.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

TEST(HugePad, IsRightAtTheFarEnd) {
  constexpr int64_t kCount = 2049;
  constexpr int64_t kLength = 1024;
  constexpr int64_t kWidth = 1024;
  static_assert(kCount * kLength * kWidth > int64_t{1} << 31);
  std::vector<int64_t> lengths(kCount, 1);
  lengths.back() = kLength - 1;
  const LoD lod = LoD::FromLengths({lengths});
  for (const char* place : {"cpu", "sim"}) {
    const Context ctx(place);
    const LoDTensor x(RandomTensor(ctx, {lod.row_count(), kWidth}, DataType::kUInt8, 1), lod);
    const DenseTensor padded = SequencePad(ctx, x, {.length = kLength, .value = 99});
    const DenseTensor last = padded.Select(0, kCount - 1);
    EXPECT_THAT(last.Slice(0, 0, -1), TensorEq(x.values().Slice(0, kCount - 1, lod.row_count())));
    EXPECT_THAT(last.Select(0, kLength - 1), TensorEq(Doubles(kWidth, 99)));
    EXPECT_THAT(SequenceUnpad(ctx, padded, lod), TensorEq(x));
  }
}

TEST(HugePad, CountsRowsInSixtyFourBits) {
  constexpr int64_t kSide = 46'341;
  static_assert(kSide * kSide > int64_t{1} << 31);
  const Context ctx;
  const LoDTensor x(RandomTensor(ctx, {kSide}, DataType::kUInt8, 1),
                    LoD::FromLengths({std::vector<int64_t>(kSide, 1)}));
  const DenseTensor padded = SequencePad(ctx, x, {.length = kSide, .value = 99});
  EXPECT_THAT(padded.Select(1, kSide - 1), TensorEq(Doubles(kSide, 99)));
  EXPECT_THAT(SequenceUnpad(ctx, padded, x.lod()), TensorEq(x));
}

}  // namespace
}  // namespace loden::test

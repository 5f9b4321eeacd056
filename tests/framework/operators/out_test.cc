#include "loden/framework/operators/out.h"

#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using enum DataType;

LODEN_TEST(Out, IsANewTensorOrTheGivenOne) {
  EXPECT_EQ(Out().Get(ctx(), {2, 3}, kInt8).shape(), (Shape{2, 3}));
  const DenseTensor given = Empty(ctx(), {3, 2}, kInt8).Transpose();
  EXPECT_EQ(Out(given).Get(ctx(), {2, 3}, kInt8).strides(), given.strides());
  const LoDTensor ragged(given, LoD::FromLengths({{2}}));
  EXPECT_TRUE(Out(ragged).Get(ctx(), {2, 3}, kInt8).IsAliasOf(given));
}

LODEN_TEST(Out, IsPackedInPlaceOnlyIfItIsContiguousAndApart) {
  const std::vector<DenseTensor> halves = Zeros(ctx(), {8}).Chunk(0, 2);
  const auto in_place = [&](const DenseTensor& given, const DenseTensor* input) {
    return Out(given).GetPacked(ctx(), given.shape(), kFloat32, {nullptr, input}).IsAliasOf(given);
  };
  EXPECT_TRUE(in_place(halves[0], &halves[1]));
  EXPECT_FALSE(in_place(halves[0], halves.data()));
  EXPECT_FALSE(in_place(halves[0].Slice(0, 1, 2), halves.data()));
  EXPECT_FALSE(in_place(halves[0].Slice(0, 0, 4, 2), nullptr));
}

LODEN_TEST(Out, DeliversByCopyingOnlyIfItMust) {
  const DenseTensor result = TensorOf(ctx(), {1, 2, 3, 4}, {2, 2});
  const uint64_t version = result.version();
  EXPECT_TRUE(Out().Deliver(ctx(), result).IsAliasOf(result));
  EXPECT_TRUE(Out(result).Deliver(ctx(), result).IsAliasOf(result));
  EXPECT_EQ(result.version(), version);
  EXPECT_THAT(Out(result.Transpose()).Deliver(ctx(), result), TensorEq({1, 2, 3, 4}));
  EXPECT_THAT(result, TensorEq({1, 3, 2, 4}));
}

TEST(Out, RefusesATensorThatCannotHoldTheResult) {
  const Context cpu;
  const DenseTensor result = Zeros(cpu, {2});
  const auto expect_refused = [&](const DenseTensor& given, const char* text) {
    const auto refusal = testing::ThrowsMessage<Error>(testing::HasSubstr(text));
    EXPECT_THAT([&] { Out(given).Get(cpu, {2}, kFloat32); }, refusal);
    EXPECT_THAT([&] { Out(given).GetPacked(cpu, {2}, kFloat32, {}); }, refusal);
    EXPECT_THAT([&] { Out(given).Deliver(cpu, result); }, refusal);
  };
  expect_refused(Zeros(cpu, {1, 2}), "is float32[2], but the output tensor is float32[1, 2]");
  expect_refused(Zeros(cpu, {2}, kInt32), "the output tensor is int32[2]");
  expect_refused(Zeros(Context("sim"), {2}), "not on sim:0");
  expect_refused(Zeros(cpu, {2}).ReadOnly(), "read-only");
  expect_refused(Zeros(cpu, {1}).BroadcastTo({2}), "overlap");
}

}  // namespace
}  // namespace loden::test

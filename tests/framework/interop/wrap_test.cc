#include "loden/framework/wrap.h"

#include <atomic>

#include "loden/tests/core/support.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

TEST(Wrap, SharesTheCallersElements) {
  Doubles memory = Iota(6);
  const DenseTensor x = Wrap(memory.data(), {2, 3});
  x.HostWrite<double>()[4] = -1;
  memory[0] = 9;
  EXPECT_THAT(x, TensorEq({9, 1, 2, 3, -1, 5}).WithShape({2, 3}));
  EXPECT_EQ(memory[4], -1);
  EXPECT_THAT(Wrap(&memory[5], {}), TensorEq({5}));
  EXPECT_THAT(Wrap(static_cast<float*>(nullptr), {0, 3}), TensorEq({}));
}

LODEN_TEST(Wrap, FollowsStridesOfAnySign) {
  Doubles memory = Iota(12);
  const DenseTensor mirrored = Wrap(&memory[3], {3, 4}, {.strides = Dims{4, -1}});
  EXPECT_THAT(To(ctx(), mirrored), TensorEq({3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8}));
  EXPECT_EQ(mirrored.storage().size(), 12 * sizeof(double));
  EXPECT_THAT(Wrap(&memory[9], {2, 2}, {.strides = Dims{-8, 0}}), TensorEq({9, 9, 1, 1}));
}

TEST(Wrap, AConstPointerGivesAReadOnlyTensor) {
  const std::vector<int32_t> memory = {1, 2};
  const DenseTensor x = Wrap(memory.data(), {2});
  EXPECT_THAT(x, TensorEq({1, 2}).WithDataType(DataType::kInt32));
  LODEN_EXPECT_ERROR(x.Slice(0, 0, 1).HostWrite<int32_t>(), kFailedPrecondition, "read-only");
}

TEST(Wrap, TheDeleterRunsOnceAfterTheLastView) {
  float element = 1;
  int deletions = 0;
  for (const int64_t count : {1, 0}) {
    const int before = deletions;
    DenseTensor view = Wrap(&element, {count}, {.deleter = [&] { ++deletions; }}).Unsqueeze(0);
    EXPECT_EQ(deletions, before);
    view = {};
    EXPECT_EQ(deletions, before + 1);
  }
}

TEST(Wrap, WaitsForItsProducerAndOutlastsItsReaders) {
  const Context producer = Context("sim").WithNewStream();
  const Context consumer = producer.WithNewStream();
  const DenseTensor source = TensorOf(producer, {1, 2});
  const DenseTensor owner = Empty(producer, {2});
  std::atomic<bool> deleted = false;
  sim::Gate gate(producer.stream());
  Copy(producer, owner, source);
  const DenseTensor copy =
      Clone(consumer, Wrap(owner.Read<float>(producer), {2},
                           {.producer = producer.stream(), .deleter = [&] { deleted = true; }}));
  EXPECT_FALSE(deleted);
  gate.Open();
  EXPECT_THAT(copy, TensorEq({1, 2}));
  EXPECT_TRUE(Eventually([&] { return deleted.load(); }));
}

TEST(Wrap, ARefusalLeavesTheMemoryWithTheCaller) {
  alignas(8) char memory[16] = {};
  const auto wrap = [](void* data, const Shape& shape, const std::optional<Dims>& strides = {}) {
    Wrap(data, DataType::kFloat64, shape, {.strides = strides, .deleter = [] { ADD_FAILURE(); }});
  };
  LODEN_EXPECT_ERROR(wrap(memory + 1, {1}), kInvalidArgument, "not aligned for float64");
  LODEN_EXPECT_ERROR(wrap(nullptr, {2}, Dims{-1}), kInvalidArgument, "null pointer to float64[2]");
  LODEN_EXPECT_ERROR(wrap(memory, {2}, Dims{1, 1}), kInvalidArgument,
                     "[1, 1] do not match shape [2]");
  LODEN_EXPECT_ERROR(wrap(memory, {int64_t{1} << 61}), kOutOfRange, "overflows");
  LODEN_EXPECT_ERROR(wrap(memory, {2}, Dims{INT64_MIN}), kOutOfRange, "overflows");
}

}  // namespace
}  // namespace loden::test

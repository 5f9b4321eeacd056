#include "loden/framework/dlpack/dlpack.h"

#include <dlpack/dlpack.h>

#include <atomic>
#include <cstring>
#include <random>

#include "loden/framework/weak_tensor.h"
#include "loden/tests/core/support.h"
#include "loden/tests/kit/kit.h"

namespace loden::test {
namespace {

using testing::ElementsAre;

// Another library's tensor, of float64 on the CPU unless it is changed. It counts its deletions.
class Foreign {
 public:
  Foreign(void* data, std::vector<int64_t> shape, std::vector<int64_t> strides = {})
      : shape_(std::move(shape)), strides_(std::move(strides)) {
    managed_.dl_tensor = {.data = data,
                          .device = {kDLCPU, 0},
                          .ndim = static_cast<int32_t>(shape_.size()),
                          .dtype = {kDLFloat, 64, 1},
                          .shape = shape_.data(),
                          .strides = strides_.empty() ? nullptr : strides_.data(),
                          .byte_offset = 0};
  }
  // Describes what one of ours does, which must outlive it.
  explicit Foreign(const DLPackTensor& ours) { managed_.dl_tensor = ours->dl_tensor; }

  DLManagedTensorVersioned& managed() { return managed_; }
  DLPackTensor Lend() { return DLPackTensor(&managed_); }
  int deletions() const { return deletions_; }
  bool IsDeletedSoon() const {
    return Eventually([&] { return deletions_ == 1; });
  }

 private:
  static void Count(DLManagedTensorVersioned* managed) {
    ++static_cast<Foreign*>(managed->manager_ctx)->deletions_;
  }

  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
  std::atomic<int> deletions_ = 0;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the constructors set the device.
  DLManagedTensorVersioned managed_ = {{1, 0}, this, &Count, 0, {}};
};

bool IsReadOnly(const DLPackTensor& tensor) {
  return (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
}

LODEN_TEST(ToDLPack, DescribesAView) {
  const DenseTensor whole = TensorOf(ctx(), Iota(12), {3, 4});
  const DLPackTensor lent = ToDLPack(whole.Slice(1, 1, 3).Transpose(), ctx().stream());
  const DLTensor& view = lent->dl_tensor;
  EXPECT_EQ(lent->version.major, 1);
  EXPECT_EQ(lent->flags, 0);
  EXPECT_EQ(view.data, whole.Read<float>(ctx()) + 1);
  EXPECT_EQ(view.byte_offset, 0);
  EXPECT_THAT(std::span(view.shape, view.ndim), ElementsAre(2, 3));
  EXPECT_THAT(std::span(view.strides, view.ndim), ElementsAre(1, 4));
  const std::string_view backend = ctx().place().backend_name();
  EXPECT_EQ(view.device.device_type,
            backend == "cpu" ? kDLCPU : (backend == "cuda" ? kDLCUDA : kDLExtDev));
}

TEST(DataTypes, HaveDLPacksCodes) {
  const std::vector<std::pair<int, int>> expected = {
      {6, 8},  {0, 8},  {0, 16}, {0, 32}, {0, 64}, {1, 8},  {1, 16}, {1, 32}, {1, 64},
      {2, 16}, {4, 16}, {2, 32}, {2, 64}, {10, 8}, {12, 8}, {5, 64}, {5, 128}};
  ASSERT_EQ(expected.size(), kDataTypeCount);
  for (int i = 0; i < kDataTypeCount; ++i) {
    const auto dtype = static_cast<DataType>(i);
    const DLPackTensor lent = ToDLPack(Empty(Context(), {2}, dtype));
    const DLDataType name = lent->dl_tensor.dtype;
    EXPECT_EQ((std::pair<int, int>(name.code, name.bits)), expected[i]) << dtype;
    EXPECT_EQ(name.lanes, 1);
    Foreign theirs(lent);
    EXPECT_EQ(FromDLPack(theirs.Lend()).dtype(), dtype);
  }
}

LODEN_TEST(DLPack, RandomViewsCrossWithoutACopy) {
  std::mt19937_64 random(7);
  for (int round = 0; round < 40; ++round) {
    Dims extents;
    for (auto rank = random() % 5; rank > 0; --rank) extents.push_back(random() % 5);
    DenseTensor view = RandomTensor(ctx(), extents, DataType::kFloat32, round);
    if (view.rank() > 1) view = view.Transpose(0, -1).Slice(0, 0, view.extent(-1), 2);
    const DLPackTensor lent = ToDLPack(view, ctx().stream());
    Foreign theirs(lent);
    {
      const DenseTensor back = FromDLPack(theirs.Lend(), ctx().stream());
      EXPECT_THAT(back, TensorEq(ValuesOf(view)).WithShape(view.shape()));
      EXPECT_EQ(back.place(), ctx().place());
      EXPECT_EQ(back.UnorderedExtent().data(), view.UnorderedExtent().data());
    }
    ASSERT_TRUE(theirs.IsDeletedSoon());
  }
}

LODEN_TEST(DLPack, OurOwnExportComesBackAsTheSameAllocation) {
  const DenseTensor x = TensorOf(ctx(), Iota(6), {2, 3});
  const DenseTensor back = FromDLPack(ToDLPack(x.Select(0, 1), ctx().stream()), ctx().stream());
  EXPECT_TRUE(back.IsAliasOf(x));
  EXPECT_THAT(back, TensorEq({3, 4, 5}));
  EXPECT_TRUE(FromDLPack(ToDLPack(x)).IsAliasOf(x));
  EXPECT_EQ(FromDLPack(ToDLPack(DenseTensor())).shape(), Shape({0}));

  DLPackTensor narrowed = ToDLPack(x);
  narrowed->dl_tensor.shape[1] = 1;
  narrowed->dl_tensor.byte_offset = sizeof(float);
  EXPECT_THAT(FromDLPack(std::move(narrowed)), TensorEq({1, 4}));
}

LODEN_TEST(ToDLPack, HoldsTheMemoryUntilItsDeleterRuns) {
  DenseTensor x = TensorOf(ctx(), {1, 2});
  const WeakTensor weak(x);
  DLPackTensor lent = ToDLPack(std::exchange(x, {}), ctx().stream());
  EXPECT_TRUE(weak.Lock().has_value());
  lent.reset();
  EXPECT_TRUE(Eventually([&] { return !weak.Lock().has_value(); }));
}

TEST(ReadOnlyFlag, GoesBothWays) {
  const DenseTensor x = TensorOf(Context(), {1, 2});
  const uint64_t version = x.version();
  EXPECT_TRUE(IsReadOnly(ToDLPack(x.ReadOnly())));
  EXPECT_TRUE(IsReadOnly(ToDLPack(x.BroadcastTo({3, 2}))));
  EXPECT_TRUE(FromDLPack(ToDLPack(x.ReadOnly())).storage().read_only());
  EXPECT_EQ(x.version(), version);
  EXPECT_FALSE(IsReadOnly(ToDLPack(x)));
  EXPECT_GT(x.version(), version);

  double element = 1;
  Foreign theirs(&element, {});
  theirs.managed().flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  LODEN_EXPECT_ERROR(FromDLPack(theirs.Lend()).HostWrite<double>(), kFailedPrecondition,
                     "read-only");
}

LODEN_TEST(FromDLPack, FollowsNegativeStridesAndDeletesOnce) {
  Doubles memory = Iota(12);
  Foreign theirs(memory.data(), {3, 4}, {4, -1});
  theirs.managed().dl_tensor.byte_offset = 3 * sizeof(double);
  {
    const DenseTensor view = FromDLPack(theirs.Lend()).Unsqueeze(0);
    EXPECT_THAT(To(ctx(), view), TensorEq({3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8}));
    EXPECT_EQ(theirs.deletions(), 0);
  }
  EXPECT_TRUE(theirs.IsDeletedSoon());
}

TEST(Import, TakesNullStridesANullDeleterAndANewerMinorVersion) {
  Doubles memory = Iota(6);
  Foreign theirs(memory.data(), {2, 3});
  theirs.managed().deleter = nullptr;
  theirs.managed().version.minor = 99;
  FromDLPack(theirs.Lend()).Select(0, 1).HostWrite<double>()[0] = -1;
  EXPECT_THAT(memory, ElementsAre(0, 1, 2, -1, 4, 5));
  Foreign empty(nullptr, {0, 3});
  EXPECT_EQ(FromDLPack(empty.Lend()).shape(), Shape({0, 3}));
}

LODEN_TEST(FromDLPack, CopiesElementsThatAreNotAligned) {
  const Doubles values = Iota(6);
  std::vector<uint8_t> bytes(1 + sizeof(double) * values.size());
  std::memcpy(&bytes[1], values.data(), bytes.size() - 1);
  const DLPackTensor block = ToDLPack(To(ctx(), FromVector(bytes)), ctx().stream());
  Foreign theirs(block->dl_tensor.data, {2, 3}, {3, -1});
  theirs.managed().dl_tensor.device = block->dl_tensor.device;
  theirs.managed().dl_tensor.byte_offset = 1 + 2 * sizeof(double);
  const DenseTensor copy = FromDLPack(theirs.Lend(), ctx().stream());
  EXPECT_THAT(copy, TensorEq({2, 1, 0, 5, 4, 3}).WithShape({2, 3}));
  EXPECT_TRUE(copy.storage().read_only());
  EXPECT_TRUE(theirs.IsDeletedSoon());
}

TEST(Import, ARefusalNamesItsCauseAndRunsTheDeleter) {
  using Managed = DLManagedTensorVersioned;
  const std::vector<std::pair<void (*)(Managed&), std::string>> cases = {
      {[](Managed& m) { m.version.major = 2, m.dl_tensor.shape = nullptr; }, "DLPack version 2"},
      {[](Managed& m) { m.dl_tensor.dtype.lanes = 4; }, "64 bits and 4 lanes"},
      {[](Managed& m) { m.dl_tensor.dtype.code = kDLOpaqueHandle; }, "type code 3"},
      {[](Managed& m) { m.dl_tensor.device.device_type = kDLVulkan; }, "device type 7"},
      {[](Managed& m) { m.dl_tensor.device.device_type = kDLExtDev; }, "needs a stream"},
      {[](Managed& m) { m.dl_tensor.ndim = -1; }, "rank -1"},
      {[](Managed& m) { m.dl_tensor.ndim = 1000; }, "above the limit"},
      {[](Managed& m) { m.dl_tensor.shape = nullptr; }, "has no shape"},
      {[](Managed& m) { m.dl_tensor.shape[0] = -2; }, "-2"},
      {[](Managed& m) { m.dl_tensor.data = nullptr, m.dl_tensor.byte_offset = 8; }, "null pointer"},
      {[](Managed& m) { m.dl_tensor.byte_offset = ~uint64_t{0}; }, "byte offset"},
      {[](Managed& m) { m.dl_tensor.strides[0] = INT64_MAX; }, "overflow"},
      {[](Managed& m) { m.dl_tensor.strides[0] = INT64_MAX, m.dl_tensor.byte_offset = 1; },
       "overflow"},
  };
  for (const auto& [spoil, cause] : cases) {
    double memory[3] = {};
    Foreign theirs(memory, {2}, {1});
    spoil(theirs.managed());
    EXPECT_THAT([&] { FromDLPack(theirs.Lend()); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(cause)));
    EXPECT_EQ(theirs.deletions(), 1) << cause;
  }
  LODEN_EXPECT_ERROR(FromDLPack(DLPackTensor()), kInvalidArgument, "is null");
}

TEST(Export, RefusesWhatCannotBeHandedOver) {
  LODEN_EXPECT_ERROR(ToDLPack(Empty(Context("meta"), {2})), kDataDependent, "no elements");
  LODEN_EXPECT_ERROR(ToDLPack(Empty(Context("sim:0"), {2}), Stream::Default(Sim(1))),
                     kInvalidArgument, "on a stream of sim:1");
}

// In these, sim's checker fails the test if a wait is missing.
class HandOver : public testing::Test {
 protected:
  // The other library's kernel, which doubles two floats.
  void Double(const DLPackTensor& tensor) const {
    auto* data = static_cast<float*>(tensor->dl_tensor.data);
    Launch(theirs_, "double", {{data, 2 * sizeof(float), Access::kWrite}},
           [data] { data[0] *= 2, data[1] *= 2; });
  }

  const Context ours_ = Context("sim").WithNewStream();
  const Stream theirs_ = Stream::Create(Sim());
  const DenseTensor source_ = TensorOf(ours_, {1, 2});
};

TEST_F(HandOver, TheConsumerWaitsForUsAndWeForItWithoutTheHost) {
  sim::Gate gate(ours_.stream());
  const DenseTensor x = Clone(ours_, source_);
  Double(ToDLPack(x, theirs_));
  const DenseTensor copy = Clone(ours_, x);
  gate.Open();
  EXPECT_THAT(copy, TensorEq({2, 4}));
}

TEST_F(HandOver, AnEarlyDeleterDoesNotFreeMemoryUnderTheConsumer) {
  DenseTensor x = Clone(ours_, source_);
  const WeakTensor weak(x);
  DLPackTensor lent = ToDLPack(std::exchange(x, {}), theirs_);
  sim::Gate gate(theirs_);
  Double(lent);
  lent.reset();
  EXPECT_TRUE(weak.Lock().has_value());
  gate.Open();
  EXPECT_TRUE(Eventually([&] { return !weak.Lock().has_value(); }));
}

TEST_F(HandOver, WithNoStreamAnExportIsReadyForAnyone) {
  const DenseTensor x = Clone(ours_, source_);
  Double(ToDLPack(x));
  theirs_.Synchronize();
  EXPECT_THAT(x, TensorEq({2, 4}));
}

TEST_F(HandOver, AnImportWaitsForItsProducerAndOutlastsOurWork) {
  const DLPackTensor memory = ToDLPack(source_, theirs_);
  Foreign tensor(memory);
  sim::Gate gate(theirs_);
  Double(memory);
  const DenseTensor copy = Clone(ours_, FromDLPack(tensor.Lend(), theirs_));
  EXPECT_EQ(tensor.deletions(), 0);
  gate.Open();
  EXPECT_THAT(copy, TensorEq({2, 4}));
  EXPECT_TRUE(tensor.IsDeletedSoon());
}

TEST_F(HandOver, OurOwnExportWaitsForTheStreamThatReturnsIt) {
  DLPackTensor lent = ToDLPack(source_);
  sim::Gate gate(theirs_);
  Double(lent);
  const DenseTensor copy = Clone(ours_, FromDLPack(std::move(lent), theirs_));
  gate.Open();
  EXPECT_THAT(copy, TensorEq({2, 4}));
}

LODEN_TEST(RaggedDLPack, TravelsAsValuesAndOffsets) {
  for (const Stream& stream : {ctx().stream(), Stream()}) {
    const LoDTensor x(TensorOf(ctx(), Iota(5)), LoD::FromLengths({{2, 1}, {3, 0, 2}}));
    RaggedDLPack lent = ToDLPack(x, stream);
    ASSERT_EQ(lent.offsets.size(), 2);
    EXPECT_TRUE(IsReadOnly(lent.offsets[1]));
    EXPECT_EQ(lent.offsets[1]->dl_tensor.data, x.lod().offsets(1).ReadOn(ctx()).data());
    const LoDTensor back = FromDLPack(std::move(lent), stream);
    EXPECT_TRUE(back.values().IsAliasOf(x.values()));
    EXPECT_EQ(back.lod(), x.lod());
    EXPECT_TRUE(back.lod().offsets(1).IsCurrent(ctx().place()));
  }
}

LODEN_TEST(RaggedDLPack, TheOffsetsOutliveTheirLoD) {
  RaggedDLPack lent =
      ToDLPack(LoDTensor(TensorOf(ctx(), Iota(3)), LoD::FromLengths({{1, 2}})), ctx().stream());
  EXPECT_THAT(FromDLPack(std::move(lent.offsets[0]), ctx().stream()), TensorEq({0, 1, 3}));
}

LODEN_TEST(RaggedDLPack, TakesAndChecksOffsetsOfAnyIntegerType) {
  const auto receive = [&](const DenseTensor& offsets) {
    RaggedDLPack lent{ToDLPack(TensorOf(ctx(), Iota(3)), ctx().stream()), {}};
    lent.offsets.push_back(ToDLPack(offsets, ctx().stream()));
    return FromDLPack(std::move(lent), ctx().stream());
  };
  for (const Context& at : {ctx(), Context()}) {
    const auto offsets = [&](const Doubles& values) {
      return TensorOf(at, values, DataType::kInt32);
    };
    EXPECT_THAT(receive(offsets({0, 1, 3})).lod().lengths(), ElementsAre(1, 2));
    LODEN_EXPECT_ERROR(receive(offsets({0, 2, 1})), kInvalidArgument, "level 0, position 2");
    LODEN_EXPECT_ERROR(receive(offsets({0, 4})), kInvalidArgument, "ends at row 4");
    LODEN_EXPECT_ERROR(receive(offsets({})), kInvalidArgument, "has no offsets");
    LODEN_EXPECT_ERROR(receive(TensorOf(at, {0, 3})), kInvalidArgument, "integers, not float32");
  }
}

}  // namespace
}  // namespace loden::test

#include "loden/framework/dense_tensor.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "loden/framework/weak_tensor.h"
#include "loden/memory/allocators/limit_allocator.h"
#include "loden/memory/default_allocator.h"
#include "loden/tests/core/support.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/tensors.h"

namespace loden::test {
namespace {

using Index = std::vector<int64_t>;

class Tensors : public testing::Test {
 protected:
  uint64_t Allocations() const { return cpu_.allocator().Stats().allocations; }
  DenseTensor Counting(const Shape& shape) const {
    return TensorOf(cpu_, Iota(shape.numel()), shape);
  }

  const Context cpu_{Place(), {.allocator = std::make_shared<LimitAllocator>(DefaultAllocator())}};
};

TEST_F(Tensors, NewOnesAreRowMajor) {
  const DenseTensor tensor = Empty(cpu_, {2, 3, 4}, DataType::kInt16);
  EXPECT_EQ(tensor.strides(), Dims({12, 4, 1}));
  EXPECT_EQ(tensor.extent(-1), 4);
  EXPECT_EQ(tensor.storage().size(), 48);
  EXPECT_TRUE(tensor.is_contiguous());
  EXPECT_TRUE(Holds(Zeros(cpu_, {3}, DataType::kBFloat16), {0, 0, 0}));
}

TEST_F(Tensors, RankZeroAndNoElementsAreOrdinary) {
  EXPECT_TRUE(Holds(FromVector<float>({7}, {}).Unsqueeze(0).Squeeze(0), {7}));
  EXPECT_TRUE(Holds(DenseTensor(), {}));
  EXPECT_TRUE(DenseTensor().HostWrite<float>().empty());
  EXPECT_EQ(Zeros(cpu_, {3, 0}).Transpose().Reshape({-1, 5}).shape(), Shape({0, 5}));
}

TEST_F(Tensors, SizesThatOverflowAreRefusedBeforeAnyAllocation) {
  constexpr int64_t kOne = 1;
  LODEN_EXPECT_ERROR(Empty(cpu_, {kOne << 32, kOne << 31}), kOutOfRange, "4294967296");
  LODEN_EXPECT_ERROR(Empty(cpu_, {kOne << 61}), kOutOfRange, "byte count");
  EXPECT_THROW(Empty(cpu_, {INT64_MAX}, DataType::kInt8), Error);
  EXPECT_THROW(Empty(cpu_, {2, -1}), Error);
  EXPECT_EQ(Allocations(), 0);
}

TEST_F(Tensors, ViewsOfStorageMustFitAndBeAligned) {
  const Storage six = Counting({6}).storage();
  constexpr DataType kFloat = DataType::kFloat32;
  EXPECT_TRUE(Holds(DenseTensor(six, kFloat, {2, 3}, {3, -1}, 2), {2, 1, 0, 5, 4, 3}));
  LODEN_EXPECT_ERROR(DenseTensor(six, kFloat, {7}), kOutOfRange, "6 elements");
  LODEN_EXPECT_ERROR(DenseTensor(six, kFloat, {3}, {-1}, 1), kOutOfRange, "offset 1");
  LODEN_EXPECT_ERROR(DenseTensor(six, kFloat, {3}, {INT64_MAX}), kOutOfRange, "overflows");
  LODEN_EXPECT_ERROR(DenseTensor(six, kFloat, {3}, {1, 1}), kInvalidArgument, "do not match");
  LODEN_EXPECT_ERROR(DenseTensor(Storage(), kFloat, {}), kOutOfRange, "0 elements");
  alignas(4) char bytes[9];
  const Storage odd(WrapMemory(bytes + 1, 8, Place(), Stream(), nullptr));
  LODEN_EXPECT_ERROR(DenseTensor(odd, kFloat, {2}), kInvalidArgument, "not aligned");
}

TEST_F(Tensors, BadViewsNameTheValues) {
  const DenseTensor x = Counting({2, 3});
  LODEN_EXPECT_ERROR(x.Slice(1, 2, 4), kOutOfRange, "[2, 4) of axis 1");
  LODEN_EXPECT_ERROR(x.Slice(1, 2, 1), kOutOfRange, "[2, 1)");
  LODEN_EXPECT_ERROR(x.Slice(1, INT64_MIN, 1), kOutOfRange, "[2, 3]");
  LODEN_EXPECT_ERROR(x.Slice(0, 0, 1, 0), kInvalidArgument, "not 0");
  LODEN_EXPECT_ERROR(x.Select(0, -3), kOutOfRange, "index -3");
  LODEN_EXPECT_ERROR(x.Transpose(0, 2), kOutOfRange, "axis 2");
  LODEN_EXPECT_ERROR(x.Reshape({4, -1}), kInvalidArgument, "[2, 3] to [4, -1]");
  LODEN_EXPECT_ERROR(x.Reshape({-1, -1}), kInvalidArgument, "beside a -1");
  LODEN_EXPECT_ERROR(x.Transpose().Reshape({6}), kInvalidArgument, "Contiguous()");
  LODEN_EXPECT_ERROR(x.Permute({0, 0}), kInvalidArgument, "not a permutation");
  LODEN_EXPECT_ERROR(x.Permute({0, 1, 2}), kInvalidArgument, "not a permutation");
  LODEN_EXPECT_ERROR(x.BroadcastTo({3}), kInvalidArgument, "[2, 3] does not broadcast to [3]");
  LODEN_EXPECT_ERROR(x.Squeeze(0), kInvalidArgument, "axis 0");
  LODEN_EXPECT_ERROR(x.Unsqueeze(3), kOutOfRange, "axis 3");
  EXPECT_TRUE(Holds(x.Slice(1, 1, 3, INT64_MAX), {1, 4}));
}

TEST_F(Tensors, AccessorsCheckDtypePlaceAndLayout) {
  const DenseTensor x = Counting({2, 3});
  const Context sim("sim");
  LODEN_EXPECT_ERROR(x.HostRead<double>(), kInvalidArgument, "float64 elements, not float32");
  LODEN_EXPECT_ERROR(x.Transpose().HostRead<float>(), kInvalidArgument, "Contiguous()");
  LODEN_EXPECT_ERROR(x.Read<float>(sim), kInvalidArgument, "on sim:0, not on cpu");
  LODEN_EXPECT_ERROR(To(sim, x).HostWrite<float>(), kInvalidArgument, "on cpu, not on sim:0");
  LODEN_EXPECT_ERROR(FromVector<float>({1, 2}, {3}), kInvalidArgument, "2 values");
}

TEST_F(Tensors, ViewsShareElementsAndAVersion) {
  const DenseTensor x = Counting({2, 3});
  const uint64_t version = x.version();
  x.HostRead<float>();
  EXPECT_EQ(x.version(), version);
  x.Select(0, 1).HostWrite<float>()[0] = -1;
  EXPECT_EQ(x.version(), version + 1);
  EXPECT_TRUE(Holds(x, {0, 1, 2, -1, 4, 5}));
}

TEST_F(Tensors, KnowTheirAliasesAndWeakHandles) {
  std::optional<DenseTensor> x = Counting({2, 3});
  EXPECT_TRUE(x->Select(0, 0).IsAliasOf(x->Select(0, 1)));
  EXPECT_FALSE(x->IsAliasOf(Counting({2, 3})));
  EXPECT_FALSE(DenseTensor().IsAliasOf(DenseTensor()));

  const WeakTensor column(x->ReadOnly().Select(1, 2));
  EXPECT_TRUE(x->IsSoleOwner());
  {
    const DenseTensor locked = column.Lock().value();
    EXPECT_FALSE(x->IsSoleOwner());
    EXPECT_TRUE(Holds(locked, {2, 5}));
    EXPECT_TRUE(locked.storage().read_only());
  }
  const uint64_t live = DefaultAllocator()->Stats().live_allocations;
  x.reset();
  EXPECT_FALSE(column.Lock().has_value());
  EXPECT_EQ(DefaultAllocator()->Stats().live_allocations, live - 1);
}

TEST_F(Tensors, ReadOnlyPassesToViewsButNotBack) {
  const DenseTensor x = Counting({2, 3});
  const DenseTensor row = x.ReadOnly().Select(0, 1);
  LODEN_EXPECT_ERROR(row.HostWrite<float>(), kFailedPrecondition, "read-only");
  EXPECT_TRUE(Holds(row, {3, 4, 5}));
  EXPECT_NO_THROW(x.HostWrite<float>());
}

TEST_F(Tensors, ElementsThatOverlapCannotBeWritten) {
  const DenseTensor x = Counting({4});
  LODEN_EXPECT_ERROR(x.BroadcastTo({2, 4}).Write<float>(cpu_), kInvalidArgument, "overlap");
  const DenseTensor windows(x.storage(), x.dtype(), {3, 2}, {1, 1});
  LODEN_EXPECT_ERROR(windows.Write<float>(cpu_), kInvalidArgument, "strides [1, 1]");
  EXPECT_NO_THROW(x.BroadcastTo({1, 4}).Write<float>(cpu_));
}

std::vector<Index> IndicesOf(const Index& extents) {
  std::vector<Index> indices(Shape(extents).numel(), extents);
  for (int64_t position = 0; position < std::ssize(indices); ++position) {
    for (int64_t axis = std::ssize(extents) - 1, rest = position; axis >= 0; --axis) {
      indices[position][axis] = rest % extents[axis];
      rest /= extents[axis];
    }
  }
  return indices;
}

// A view as the list of its elements' offsets, with no strides.
struct Model {
  int64_t At(const Index& index) const {
    int64_t position = 0;
    for (size_t axis = 0; axis < index.size(); ++axis)
      position = position * extents[axis] + index[axis];
    return offsets[position];
  }

  Model View(const Index& new_extents, const std::function<Index(Index)>& source) const {
    Model view{new_extents, {}};
    for (const Index& index : IndicesOf(new_extents)) view.offsets.push_back(At(source(index)));
    return view;
  }

  // Whether any strides give these offsets.
  bool IsStrided() const {
    return std::ranges::all_of(IndicesOf(extents), [&](const Index& index) {
      int64_t offset = offsets[0];
      for (size_t axis = 0; axis < index.size(); ++axis) {
        Index step(index.size());
        step[axis] = std::min<int64_t>(index[axis], 1);
        offset += index[axis] * (At(step) - offsets[0]);
      }
      return offset == At(index);
    });
  }

  Index extents;
  Index offsets;
};

// Takes the same random views of a tensor and of its model.
class ViewWalk {
 public:
  ViewWalk(DenseTensor tensor, uint64_t seed)
      : tensor_(std::move(tensor)),
        model_{{tensor_.shape().begin(), tensor_.shape().end()}, Index(tensor_.numel())},
        random_(seed) {
    std::iota(model_.offsets.begin(), model_.offsets.end(), 0);
  }

  const DenseTensor& tensor() const { return tensor_; }
  const Model& model() const { return model_; }

  void Step() {
    static constexpr std::array kSteps = {
        &ViewWalk::Unsqueeze, &ViewWalk::Broadcast, &ViewWalk::Reshape,  &ViewWalk::Slice,
        &ViewWalk::Select,    &ViewWalk::Permute,   &ViewWalk::Transpose};
    (this->*(tensor_.rank() == 0 ? kSteps[0] : random_.Pick(kSteps)))();
  }

 private:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_.Below(limit)); }
  // Sometimes counted from the end.
  int64_t Spell(int64_t index, int64_t size) {
    return index < size && random_.OneIn(3) ? index - size : index;
  }

  void Slice() {
    const int64_t axis = Below(tensor_.rank());
    const int64_t size = model_.extents[axis];
    const int64_t begin = Below(size / 2 + 1);
    const int64_t end = size - Below((size - begin) / 2 + 1) * (random_.OneIn(20) ? 2 : 1);
    const int64_t step = 1 + Below(2);
    tensor_ =
        tensor_.Slice(Spell(axis, tensor_.rank()), Spell(begin, size), Spell(end, size), step);
    Index extents = model_.extents;
    extents[axis] = (end - begin + step - 1) / step;
    model_ = model_.View(extents, [&](Index index) {
      index[axis] = begin + index[axis] * step;
      return index;
    });
  }

  void Select() {
    const int64_t axis = Below(tensor_.rank());
    const int64_t size = model_.extents[axis];
    if (size == 0) return;
    const int64_t chosen = Below(size);
    tensor_ = size == 1 ? tensor_.Squeeze(axis)
                        : tensor_.Select(Spell(axis, tensor_.rank()), Spell(chosen, size));
    Index extents = model_.extents;
    extents.erase(extents.begin() + axis);
    model_ = model_.View(extents, [&](Index index) {
      index.insert(index.begin() + axis, chosen);
      return index;
    });
  }

  void Unsqueeze() {
    if (tensor_.rank() == kMaxRank) return;
    const int64_t axis = Below(tensor_.rank() + 1);
    tensor_ = tensor_.Unsqueeze(Spell(axis, tensor_.rank() + 1));
    model_.extents.insert(model_.extents.begin() + axis, 1);
  }

  void Broadcast() {
    const int64_t axis = Below(tensor_.rank());
    if (model_.extents[axis] != 1) return;
    Index extents = model_.extents;
    extents[axis] = 2;
    tensor_ = tensor_.BroadcastTo(extents);
    model_ = model_.View(extents, [&](Index index) {
      index[axis] = 0;
      return index;
    });
  }

  void Transpose() {
    const int64_t a = Below(tensor_.rank());
    const int64_t b = Below(tensor_.rank());
    tensor_ = tensor_.Transpose(a, Spell(b, tensor_.rank()));
    const auto swapped = [&](Index index) {
      std::swap(index[a], index[b]);
      return index;
    };
    model_ = model_.View(swapped(model_.extents), swapped);
  }

  void Permute() {
    Index axes;
    for (int axis = 0; axis < tensor_.rank(); ++axis)
      axes.insert(axes.begin() + Below(axis + 1), axis);
    tensor_ = tensor_.Permute(axes);
    Index extents;
    for (const int64_t axis : axes) extents.push_back(model_.extents[axis]);
    model_ = model_.View(extents, [&](const Index& index) {
      Index source = index;
      for (size_t i = 0; i < axes.size(); ++i) source[axes[i]] = index[i];
      return source;
    });
  }

  // It must succeed exactly when there is such a view.
  void Reshape() {
    if (tensor_.numel() == 0) return;
    Model reshaped{Index(1 + Below(4), 1), model_.offsets};
    for (int64_t rest = tensor_.numel(), factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) random_.Pick(reshaped.extents) *= factor;
    }
    Index asked = reshaped.extents;
    if (random_.OneIn(2)) random_.Pick(asked) = -1;
    if (reshaped.IsStrided()) {
      tensor_ = tensor_.Reshape(asked);
      model_ = reshaped;
    } else {
      EXPECT_THROW(tensor_.Reshape(asked), Error);
    }
  }

  DenseTensor tensor_;
  Model model_;
  Random random_;
};

TEST_F(Tensors, ChainsOfViewsMatchAnIndexModelAndAllocateNothing) {
  const DenseTensor base = Clone(cpu_, Counting({4, 3, 6}));
  const Context sim("sim");
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    ViewWalk walk(base, seed);
    for (int step = 0; step < 8; ++step) {
      walk.Step();
      const DenseTensor& view = walk.tensor();
      const Index& offsets = walk.model().offsets;
      ASSERT_EQ(view.shape(), Shape(walk.model().extents));
      ASSERT_EQ(view.storage().allocation(), base.storage().allocation());
      ASSERT_TRUE(Holds(view, Doubles(offsets.begin(), offsets.end())));
      const auto gap = [](int64_t a, int64_t b) { return b != a + 1; };
      ASSERT_EQ(view.is_contiguous(), std::ranges::adjacent_find(offsets, gap) == offsets.end());
      if (std::set(offsets.begin(), offsets.end()).size() == offsets.size()) {
        EXPECT_NO_THROW(view.Write<float>(cpu_));
      } else {
        EXPECT_THROW(view.Write<float>(cpu_), Error);
      }
    }
    const DenseTensor& view = walk.tensor();
    const DenseTensor on_sim(To(sim, base).storage(), view.dtype(), view.shape(), view.strides(),
                             view.offset());
    ASSERT_TRUE(Holds(on_sim, ValuesOf(view)));
  }
  EXPECT_EQ(Allocations(), 1);
}

}  // namespace
}  // namespace loden::test

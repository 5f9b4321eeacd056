#include <algorithm>
#include <bitset>
#include <utility>

#include "loden/core/arithmetic.h"
#include "loden/framework/dense_tensor.h"

namespace loden {
namespace {

// Replaces the -1 in `extents`.
[[gnu::noinline]] Dims Resolve(const Dims& extents, const Shape& from) {
  const int64_t* unknown = std::ranges::find(extents, -1);
  Dims resolved = extents;
  int64_t& extent = resolved[static_cast<int>(unknown - extents.begin())];
  extent = 1;
  LODEN_REQUIRE(std::ranges::min(resolved) > 0, kInvalidArgument, "cannot reshape ", from, " to ",
                extents, ": beside a -1, every extent must be positive");
  const int64_t known = Shape(resolved).numel();
  LODEN_REQUIRE(from.numel() % known == 0, kInvalidArgument, "cannot reshape ", from, " to ",
                extents);
  extent = from.numel() / known;
  return resolved;
}

// Walks both shapes from the innermost axis. Old axes may be joined only where one steps exactly
// over the next.
bool FindStrides(const Shape& from, const Dims& from_strides, const Shape& to, Dims& to_strides) {
  to_strides.resize(to.rank());
  int old_axis = from.rank();
  int64_t left = 1;  // Of the run of old axes that is being divided up.
  int64_t stride = 1;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    while (left % to[axis] != 0) {
      if (from[--old_axis] == 1) continue;
      if (left == 1) stride = from_strides[old_axis];
      if (from_strides[old_axis] != stride * left) return false;
      left *= from[old_axis];
    }
    to_strides[axis] = stride;
    stride *= to[axis];
    left /= to[axis];
  }
  return true;
}

}  // namespace

void DenseTensor::UpdateContiguous() {
  int64_t expected = 1;
  bool row_major = true;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    row_major &= strides_[axis] == expected || shape_[axis] == 1;
    expected *= shape_[axis];
  }
  contiguous_ = row_major || numel() == 0;
}

DenseTensor DenseTensor::Slice(int64_t axis, int64_t begin, int64_t end, int64_t step) const {
  const int along = shape_.Axis(axis);
  const int64_t size = shape_[along];
  const int64_t first = begin < 0 ? begin + size : begin;
  const int64_t last = end < 0 ? end + size : end;
  LODEN_REQUIRE(0 <= first && first <= last && last <= size, kOutOfRange, "slice [", begin, ", ",
                end, ") of axis ", axis, " is out of range for shape ", shape_);
  LODEN_REQUIRE(step > 0, kInvalidArgument, "a slice's step must be positive, not ", step);
  DenseTensor view = *this;
  const int64_t count = step == 1 ? last - first : CeilDiv(last - first, step);
  view.shape_.SetExtent(along, count);
  if (view.numel() > 0) view.offset_ += first * strides_[along];
  if (count > 1) view.strides_[along] *= step;
  view.UpdateContiguous();
  return view;
}

DenseTensor DenseTensor::Select(int64_t axis, int64_t index) const {
  const int64_t size = extent(axis);
  LODEN_REQUIRE(-size <= index && index < size, kOutOfRange, "index ", index, " of axis ", axis,
                " is out of range for shape ", shape_);
  const int64_t position = index < 0 ? index + size : index;
  return Slice(axis, position, position + 1).Squeeze(axis);
}

DenseTensor DenseTensor::Reshape(const Dims& extents) const {
  if (std::ranges::find(extents, -1) != extents.end()) return ViewAs(Resolve(extents, shape_));
  return ViewAs(extents);
}

DenseTensor DenseTensor::ViewAs(const Dims& extents) const {
  DenseTensor view(*this, extents);
  LODEN_REQUIRE(view.numel() == numel(), kInvalidArgument, "cannot reshape ", shape_, " to ",
                extents);
  if (contiguous_) return view;
  LODEN_REQUIRE(FindStrides(shape_, strides_, view.shape_, view.strides_), kInvalidArgument,
                "shape ", shape_, " with strides ", strides_, " has no view of shape ", extents,
                ": copy it with Contiguous()");
  view.contiguous_ = false;
  return view;
}

DenseTensor DenseTensor::Transpose(int64_t a, int64_t b) const {
  const int first = shape_.Axis(a);
  const int second = shape_.Axis(b);
  DenseTensor view = *this;
  view.shape_.SwapAxes(first, second);
  std::swap(view.strides_[first], view.strides_[second]);
  view.UpdateContiguous();
  return view;
}

DenseTensor DenseTensor::Permute(const Dims& axes) const {
  DenseTensor view = *this;
  Dims extents = axes;
  std::bitset<kMaxRank> seen;
  for (int i = 0; i < std::min(axes.size(), rank()); ++i) {
    const int axis = shape_.Axis(axes[i]);
    seen.set(axis);
    extents[i] = shape_[axis];
    view.strides_[i] = strides_[axis];
  }
  LODEN_REQUIRE(axes.size() == rank() && std::cmp_equal(seen.count(), rank()), kInvalidArgument,
                axes, " is not a permutation of the axes of shape ", shape_);
  view.shape_ = extents;
  view.UpdateContiguous();
  return view;
}

DenseTensor DenseTensor::BroadcastTo(const Shape& shape) const {
  DenseTensor view = *this;
  view.strides_ = BroadcastStrides(shape);
  view.shape_ = shape;
  view.UpdateContiguous();
  return view;
}

Dims DenseTensor::BroadcastStrides(const Shape& shape) const {
  Dims strides;
  strides.resize(shape.rank());
  for (int axis = 0, target = shape.rank() - rank(); axis < rank(); ++axis, ++target) {
    LODEN_REQUIRE(target >= 0 && (shape_[axis] == shape[target] || shape_[axis] == 1),
                  kInvalidArgument, "shape ", shape_, " does not broadcast to ", shape);
    if (shape_[axis] == shape[target]) strides[target] = strides_[axis];
  }
  return strides;
}

DenseTensor DenseTensor::Squeeze(int64_t axis) const {
  const int along = shape_.Axis(axis);
  LODEN_REQUIRE(shape_[along] == 1, kInvalidArgument, "cannot squeeze axis ", axis, " of shape ",
                shape_);
  DenseTensor view = *this;
  view.shape_ = shape_.dims().Without(along);
  view.strides_ = strides_.Without(along);
  return view;
}

DenseTensor DenseTensor::Unsqueeze(int64_t axis) const {
  LODEN_REQUIRE(-rank() - 1 <= axis && axis <= rank(), kOutOfRange, "cannot add axis ", axis,
                " to shape ", shape_);
  const auto position = static_cast<int>(axis < 0 ? axis + rank() + 1 : axis);
  return Reshape(shape_.dims().With(position, 1));
}

DenseTensor DenseTensor::ReadOnly() const {
  DenseTensor view = *this;
  view.storage_ = storage_.ReadOnly();
  return view;
}

std::vector<DenseTensor> DenseTensor::Split(int64_t axis,
                                            const std::vector<int64_t>& extents) const {
  const auto unknowns = std::ranges::count(extents, -1);
  int64_t rest = extent(axis);
  bool fits = unknowns <= 1;
  for (const int64_t piece : extents) {
    fits = fits && piece >= -1 && piece <= rest;
    if (fits && piece > 0) rest -= piece;
  }
  LODEN_REQUIRE(fits && (unknowns == 1 || rest == 0), kInvalidArgument, "cannot split axis ", axis,
                " of shape ", shape_, " into [", StrJoin(extents), ']');
  std::vector<DenseTensor> pieces;
  pieces.reserve(extents.size());
  for (int64_t begin = 0; const int64_t piece : extents) {
    const int64_t end = begin + (piece == -1 ? rest : piece);
    pieces.push_back(Slice(axis, std::exchange(begin, end), end));
  }
  return pieces;
}

std::vector<DenseTensor> DenseTensor::Chunk(int64_t axis, int64_t count) const {
  LODEN_REQUIRE(count > 0, kInvalidArgument, "cannot cut a tensor into ", count, " pieces");
  // Each piece is an object, even if it is empty.
  LODEN_REQUIRE(count <= INT32_MAX, kOutOfRange, count, " pieces are above the limit of 2^31");
  std::vector<int64_t> extents(count, extent(axis) / count);
  std::fill_n(extents.begin(), extent(axis) % count, extents[0] + 1);
  return Split(axis, extents);
}

DenseTensor DenseTensor::Reinterpret(DataType dtype) const {
  // Only the bytes 0 and 1 are valid bools, so neither reading nor writing others may be possible.
  LODEN_REQUIRE(dtype != DataType::kBool || dtype_ == dtype, kInvalidArgument,
                "cannot reinterpret ", dtype_, " as bool: convert it with Cast()");
  const Storage storage =
      dtype_ == DataType::kBool && dtype_ != dtype ? storage_.ReadOnly() : storage_;
  const int64_t from = SizeOf(dtype_);
  const int64_t to = SizeOf(dtype);
  if (from == to) return {storage, dtype, shape_, strides_, offset_};
  const int last = rank() - 1;
  bool fits = last >= 0 && (strides_[last] == 1 || shape_[last] <= 1);
  const auto rescaled = [&](int64_t elements) {
    int64_t bytes = 0;
    fits = fits && !__builtin_mul_overflow(elements, from, &bytes) && bytes % to == 0;
    return bytes / to;
  };
  Dims extents = shape_.dims();
  Dims strides = strides_;
  for (int axis = 0; axis < last; ++axis) {
    if (shape_[axis] > 1 && numel() > 0) strides[axis] = rescaled(strides[axis]);
  }
  const int64_t width = fits ? rescaled(shape_[last]) : 0;
  const int64_t offset = numel() > 0 ? rescaled(offset_) : 0;
  LODEN_REQUIRE(fits, kInvalidArgument, "cannot reinterpret ", dtype_, shape_, " with strides ",
                strides_, " and offset ", offset_, " as ", dtype,
                ": its last axis must be contiguous, and hold whole, aligned elements");
  extents[last] = width;
  strides[last] = 1;
  return {storage, dtype, extents, strides, offset};
}

}  // namespace loden

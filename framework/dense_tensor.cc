#include "loden/framework/dense_tensor.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "loden/framework/copy.h"

namespace loden {
namespace {

size_t ByteSize(const Shape& shape, DataType dtype) {
  int64_t bytes = 0;
  LODEN_REQUIRE(!__builtin_mul_overflow(shape.numel(), SizeOf(dtype), &bytes), kOutOfRange,
                "shape ", shape, " of ", dtype, " overflows a 64-bit byte count");
  return bytes;
}

inline void SetRowMajorStrides(const Shape& shape, Dims& strides) {
  strides.resize(shape.rank());
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
}

Dims RowMajorStrides(const Shape& shape) {
  Dims strides;
  SetRowMajorStrides(shape, strides);
  return strides;
}

}  // namespace

// Filled in place: reading back what has just been written would stall the processor.
DenseTensor::DenseTensor(const DenseTensor& base, const Dims& extents)
    : storage_(base.storage_), shape_(extents), offset_(base.offset_), dtype_(base.dtype_) {
  SetRowMajorStrides(shape_, strides_);
}

DenseTensor::DenseTensor(const Context& ctx, const Shape& shape, DataType dtype)
    : storage_(ByteSize(shape, dtype), ctx.allocator(), ctx.stream()),
      shape_(shape),
      dtype_(dtype) {
  SetRowMajorStrides(shape_, strides_);
}

DenseTensor::DenseTensor(Storage storage, DataType dtype, const Shape& shape)
    : DenseTensor(std::move(storage), dtype, shape, RowMajorStrides(shape)) {}

DenseTensor::DenseTensor(Storage storage, DataType dtype, const Shape& shape, const Dims& strides,
                         int64_t offset)
    : storage_(std::move(storage)),
      shape_(shape),
      strides_(strides),
      offset_(offset),
      dtype_(dtype) {
  LODEN_REQUIRE(strides.size() == rank(), kInvalidArgument, "strides ", strides,
                " do not match shape ", shape);
  if (numel() == 0) {
    offset_ = 0;
    SetRowMajorStrides(shape_, strides_);
    return;
  }
  const auto [lowest, highest] = Bounds();
  const auto room = static_cast<int64_t>(storage_.size()) / SizeOf(dtype);
  LODEN_REQUIRE(lowest >= 0 && highest < room, kOutOfRange, "shape ", shape, " with strides ",
                strides, " and offset ", offset, " does not fit in ", room, " elements of ", dtype);
  const void* data = storage_.allocation()->UnorderedData();
  LODEN_REQUIRE(reinterpret_cast<uintptr_t>(data) % SizeOf(dtype) == 0, kInvalidArgument,
                "the address ", data, " is not aligned for ", dtype);
  UpdateContiguous();
}

int64_t DenseTensor::capacity() const {
  if (!contiguous_ || !IsSoleOwner() || storage_.read_only()) return numel();
  return static_cast<int64_t>(storage_.size()) / SizeOf(dtype_) - offset_;
}

void DenseTensor::Resize(const Context& ctx, const Shape& shape) {
  const int64_t room = capacity();
  if (contiguous_ && shape.numel() <= room && storage_.allocation() != nullptr) {
    *this = DenseTensor(*this, shape.dims());
    return;
  }
  if (storage_.allocation() != nullptr) RequirePlace(ctx.place());
  LODEN_REQUIRE(!storage_.read_only(), kFailedPrecondition, "cannot resize read-only ", shape_,
                " to ", shape);
  // The spare room keeps growth by small steps linear.
  const int64_t count = shape.numel();
  const DenseTensor block(ctx, {count > room ? std::max(count, room + room / 2) : count}, dtype_);
  if (const int64_t kept = std::min(numel(), count); kept > 0)
    Copy(ctx, block.Slice(0, 0, kept), Contiguous(ctx, *this).Reshape({-1}).Slice(0, 0, kept));
  *this = DenseTensor(block, shape.dims());
}

std::pair<int64_t, int64_t> DenseTensor::Bounds() const {
  std::pair<int64_t, int64_t> bounds(offset_, offset_);
  for (int axis = 0; axis < rank(); ++axis) {
    int64_t reach = 0;
    int64_t& bound = strides_[axis] < 0 ? bounds.first : bounds.second;
    LODEN_REQUIRE(!__builtin_mul_overflow(shape_[axis] - 1, strides_[axis], &reach) &&
                      !__builtin_add_overflow(bound, reach, &bound),
                  kOutOfRange, "shape ", shape_, " with strides ", strides_, " overflows 64 bits");
  }
  return bounds;
}

std::span<const std::byte> DenseTensor::UnorderedExtent() const {
  if (numel() == 0) return {};
  const auto [lowest, highest] = Bounds();
  const auto* data = static_cast<const std::byte*>(storage_.allocation()->UnorderedData());
  return {data + lowest * SizeOf(dtype_), data + (highest + 1) * SizeOf(dtype_)};
}

void DenseTensor::RequireSpan(DataType dtype) const {
  RequireDataType(dtype);
  LODEN_REQUIRE(contiguous_, kInvalidArgument, "a span needs a contiguous tensor, not shape ",
                shape_, " with strides ", strides_, ": copy it with Contiguous()");
}

// Each axis must step over all that the axes with smaller strides can reach.
void DenseTensor::RequireNoSelfOverlap() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape_[axis] == 1) continue;
    int64_t reach = 0;
    for (int other = 0; other < rank(); ++other) {
      if (other == axis || shape_[other] == 1) continue;
      const int64_t stride = std::abs(strides_[other]);
      if (stride <= std::abs(strides_[axis])) reach += (shape_[other] - 1) * stride;
    }
    LODEN_REQUIRE(std::abs(strides_[axis]) > reach, kInvalidArgument, "cannot write to shape ",
                  shape_, " with strides ", strides_, ", whose elements overlap");
  }
}

}  // namespace loden

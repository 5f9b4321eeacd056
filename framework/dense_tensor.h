#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <utility>
#include <vector>

#include "loden/core/data_type.h"
#include "loden/core/shape.h"
#include "loden/framework/context.h"
#include "loden/memory/storage.h"

namespace loden {

// Elements of one type, laid out in a Storage by a shape, strides and an offset. Copies and views
// share the elements and allocate nothing. Rank 0 and zero elements are ordinary.
//
// Each accessor orders the access it is taken for after all earlier ones, on whatever stream or on
// the host; take it again after others have used the tensor. Many threads may read one tensor at
// once. Threads that write one Storage need the caller's lock.
class DenseTensor {
 public:
  // No elements: float32 [0] on the CPU.
  DenseTensor() : shape_({0}), strides_({1}) {}

  // A view of existing memory, row-major or with strides and an offset that count elements.
  // Throws unless every element is aligned and lies inside the storage.
  DenseTensor(Storage storage, DataType dtype, const Shape& shape);
  DenseTensor(Storage storage, DataType dtype, const Shape& shape, const Dims& strides,
              int64_t offset = 0);

  // Uninitialised and row-major, from the Context's allocator.
  DenseTensor(const Context& ctx, const Shape& shape, DataType dtype);

  DataType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  int64_t numel() const { return shape_.numel(); }
  // Negative axes count from the end, here and below.
  int64_t extent(int64_t axis) const { return shape_[shape_.Axis(axis)]; }
  const Dims& strides() const { return strides_; }
  int64_t offset() const { return offset_; }
  bool is_contiguous() const { return contiguous_; }
  Place place() const { return storage_.place(); }
  const Storage& storage() const { return storage_; }

  // For an autograd built on top

  // Grows with every write access, through this tensor or any that shares its memory.
  uint64_t version() const { return storage_.allocation() ? storage_.allocation()->version() : 0; }
  // Whether the two are views of one Allocation, even of different parts of it.
  bool IsAliasOf(const DenseTensor& other) const {
    return storage_.allocation() != nullptr && storage_.allocation() == other.storage_.allocation();
  }
  // Whether nothing else holds its Allocation, a WeakTensor aside.
  bool IsSoleOwner() const { return storage_.allocation().use_count() == 1; }

  // Views

  // Every `step`th index in [begin, end). Negative bounds count from the end.
  DenseTensor Slice(int64_t axis, int64_t begin, int64_t end, int64_t step = 1) const;
  // One index, without its axis.
  DenseTensor Select(int64_t axis, int64_t index) const;
  // One extent may be -1, to be worked out. Throws if the strides do not allow a view.
  DenseTensor Reshape(const Dims& extents) const;
  DenseTensor Transpose(int64_t a = -2, int64_t b = -1) const;
  // Axis i of the view is `axes[i]` of this tensor.
  DenseTensor Permute(const Dims& axes) const;
  // Repeats elements by NumPy's rule. Such a view cannot be written.
  DenseTensor BroadcastTo(const Shape& shape) const;
  Dims BroadcastStrides(const Shape& shape) const;
  DenseTensor Squeeze(int64_t axis) const;
  DenseTensor Unsqueeze(int64_t axis) const;
  DenseTensor ReadOnly() const;
  // Consecutive pieces of these extents, which add up to the axis's. One may be -1.
  std::vector<DenseTensor> Split(int64_t axis, const std::vector<int64_t>& extents) const;
  // Always `count` pieces. The first ones are one longer if they cannot all be equal.
  std::vector<DenseTensor> Chunk(int64_t axis, int64_t count) const;
  // The same bytes as another dtype. If its size differs, the last axis must be contiguous, and
  // grows or shrinks to fit.
  DenseTensor Reinterpret(DataType dtype) const;

  // Makes this tensor, but not its copies or views, row-major with a new shape. Its first elements
  // keep their values, and the others have none. Shrinking keeps the capacity. Growing past that
  // allocates, with room to spare, as any Resize of a tensor that is not contiguous does.
  void Resize(const Context& ctx, const Shape& shape);
  // How many elements Resize can give it in place. While its memory is shared that is only numel(),
  // since what lies beyond may be another view's.
  int64_t capacity() const;

  // Elements

  // The first element, for work that is queued on the Context next. These check the dtype and the
  // place. Kernels take their pointers through a Launch, so that `sim` can check them.
  template <Element T>
  const T* Read(const Context& ctx) const {
    RequireDataType(kDataTypeOf<T>);
    return static_cast<const T*>(ReadBytes(ctx.stream()));
  }
  template <Element T>
  T* Write(const Context& ctx) const {
    RequireDataType(kDataTypeOf<T>);
    return static_cast<T*>(WriteBytes(ctx.stream()));
  }

  // All the elements of a contiguous tensor on the CPU. These block while a stream is using it.
  template <Element T>
  std::span<const T> HostRead() const {
    RequireSpan(kDataTypeOf<T>);
    return {static_cast<const T*>(ReadBytes(Stream())), static_cast<size_t>(numel())};
  }
  template <Element T>
  std::span<T> HostWrite() const {
    RequireSpan(kDataTypeOf<T>);
    return {static_cast<T*>(WriteBytes(Stream())), static_cast<size_t>(numel())};
  }

  // The same for any dtype.
  const void* ReadBytes(const Stream& stream) const {
    RequirePlace(stream.place());
    return static_cast<const std::byte*>(storage_.Read(stream)) + offset_ * SizeOf(dtype_);
  }
  void* WriteBytes(const Stream& stream) const {
    RequirePlace(stream.place());
    if (!contiguous_) RequireNoSelfOverlap();
    return static_cast<std::byte*>(storage_.Write(stream)) + offset_ * SizeOf(dtype_);
  }

  // The bytes from the lowest element to the end of the highest, gaps included. Not ordered.
  std::span<const std::byte> UnorderedExtent() const;

  void RequireDataType(DataType dtype) const {
    LODEN_REQUIRE(dtype_ == dtype, kInvalidArgument, "expected ", dtype, " elements, not ", dtype_);
  }
  // That it is neither read-only nor a view in which two indices name one element.
  void RequireWritable() const {
    storage_.RequireWritable();
    if (!contiguous_) RequireNoSelfOverlap();
  }
  void RequirePlace(Place expected) const {
    LODEN_REQUIRE(place() == expected, kInvalidArgument, "expected a tensor on ", expected,
                  ", not on ", place(), ": move it with To()");
  }

 private:
  // A row-major view, unchecked.
  DenseTensor(const DenseTensor& base, const Dims& extents);

  // The offsets of the lowest and the highest element. Throws if they overflow.
  std::pair<int64_t, int64_t> Bounds() const;
  DenseTensor ViewAs(const Dims& extents) const;
  void UpdateContiguous();
  void RequireSpan(DataType dtype) const;
  void RequireNoSelfOverlap() const;

  Storage storage_;
  Shape shape_;
  Dims strides_;
  int64_t offset_ = 0;
  DataType dtype_ = DataType::kFloat32;
  bool contiguous_ = true;
};

// Prints the values as NumPy does, from any place, and only the corners of a large tensor.
std::ostream& operator<<(std::ostream& out, const DenseTensor& tensor);

}  // namespace loden

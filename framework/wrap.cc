#include "loden/framework/wrap.h"

namespace loden {
namespace {

// The bytes that a layout covers, and how many of them lie before its first element.
struct Reach {
  int64_t bytes = 0;
  int64_t before = 0;
};

Reach ReachOf(const Shape& shape, const Dims& strides, DataType dtype) {
  if (shape.numel() == 0) return {};
  Reach reach = {.bytes = SizeOf(dtype)};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t step = strides[axis] < 0 ? -SizeOf(dtype) : SizeOf(dtype);
    int64_t span = 0;
    LODEN_REQUIRE(!__builtin_mul_overflow(shape[axis] - 1, strides[axis], &span) &&
                      !__builtin_mul_overflow(span, step, &span) &&
                      !__builtin_add_overflow(reach.bytes, span, &reach.bytes),
                  kOutOfRange, "shape ", shape, " of ", dtype, " with strides ", strides,
                  " overflows a 64-bit byte count");
    if (strides[axis] < 0) reach.before += span;
  }
  return reach;
}

Dims RowMajorStrides(const Shape& shape) {
  Dims strides = shape.dims();
  for (int axis = 0; axis < shape.rank(); ++axis)
    strides[axis] = shape.Product(axis + 1, shape.rank());
  return strides;
}

}  // namespace

// Everything is checked first, since an Allocation that is dropped runs the deleter.
DenseTensor Wrap(void* data, DataType dtype, const Shape& shape, WrapOptions options) {
  const Dims strides = options.strides.value_or(RowMajorStrides(shape));
  LODEN_REQUIRE(strides.size() == shape.rank(), kInvalidArgument, "strides ", strides,
                " do not match shape ", shape);
  const Reach reach = ReachOf(shape, strides, dtype);
  LODEN_REQUIRE(data != nullptr || reach.bytes == 0, kInvalidArgument, "a null pointer to ", dtype,
                shape);
  LODEN_REQUIRE(reinterpret_cast<uintptr_t>(data) % SizeOf(dtype) == 0, kInvalidArgument,
                "the address ", data, " is not aligned for ", dtype);
  const Storage storage(WrapMemory(static_cast<std::byte*>(data) - reach.before, reach.bytes,
                                   options.space.value_or(options.producer.place()),
                                   options.producer, std::move(options.deleter)));
  return {storage, dtype, shape, strides, reach.before / SizeOf(dtype)};
}

DenseTensor Wrap(const void* data, DataType dtype, const Shape& shape, WrapOptions options) {
  return Wrap(const_cast<void*>(data), dtype, shape, std::move(options)).ReadOnly();
}

}  // namespace loden

#pragma once

// Indexing with strides, on the host and inside kernels.
//
//   const auto x = ReadAccessor<float, 2>(tensor);         // On the host: x(i, j), or x[i][j].
//   const auto y = WriteAccessor<float, 2>(launch, out);   // To capture in a kernel's body.

#include <cassert>
#include <concepts>
#include <cstdint>

#include "loden/framework/dense_tensor.h"
#include "loden/framework/patterns/launch.h"

namespace loden {

// A pointer with extents and strides. It owns nothing, and is ordered when it is taken: take it
// again after others have used the tensor. Indices are checked only by assert.
template <typename T, int kRank>
class Accessor {
  static_assert(0 <= kRank && kRank <= kMaxRank);

 public:
  LODEN_HOST_DEVICE Accessor(T* data, const int64_t* extents, const int64_t* strides)
      : data_(data) {
    for (int axis = 0; axis != kRank; ++axis) {
      extents_[axis] = extents[axis];
      strides_[axis] = strides[axis];
    }
  }

  // The element at index 0 of every axis.
  LODEN_HOST_DEVICE T* data() const { return data_; }
  LODEN_HOST_DEVICE int64_t extent(int axis) const { return extents_[axis]; }
  LODEN_HOST_DEVICE int64_t stride(int axis) const { return strides_[axis]; }

  template <std::integral... Index>
    requires(sizeof...(Index) == kRank)
  LODEN_HOST_DEVICE T& operator()(Index... index) const {
    int64_t offset = 0;
    [[maybe_unused]] int axis = 0;
    ((offset += OffsetOf(axis++, static_cast<int64_t>(index))), ...);
    return data_[offset];
  }

  // An element, or an Accessor with one axis less.
  LODEN_HOST_DEVICE decltype(auto) operator[](int64_t index) const
    requires(kRank > 0)
  {
    if constexpr (kRank == 1) {
      return data_[OffsetOf(0, index)];
    } else {
      return Accessor<T, kRank - 1>(data_ + OffsetOf(0, index), extents_ + 1, strides_ + 1);
    }
  }

 private:
  LODEN_HOST_DEVICE int64_t OffsetOf(int axis, int64_t index) const {
    assert(0 <= index && index < extents_[axis]);
    return index * strides_[axis];
  }

  T* data_;
  int64_t extents_[kRank > 0 ? kRank : 1] = {};
  int64_t strides_[kRank > 0 ? kRank : 1] = {};
};

namespace internal {

// Checks before `take()` orders the access.
template <typename T, int kRank, typename Take>
Accessor<T, kRank> MakeAccessor(const DenseTensor& tensor, const Take& take) {
  tensor.RequireDataType(kDataTypeOf<std::remove_const_t<T>>);
  LODEN_REQUIRE(tensor.rank() == kRank, kInvalidArgument, "expected rank ", kRank, ", not shape ",
                tensor.shape());
  return {static_cast<T*>(take()), tensor.shape().begin(), tensor.strides().begin()};
}

}  // namespace internal

// All four check the dtype, the rank and the place. These two take a tensor on the CPU, and block
// while a stream is using it.
template <Element T, int kRank>
Accessor<const T, kRank> ReadAccessor(const DenseTensor& tensor) {
  return internal::MakeAccessor<const T, kRank>(tensor, [&] { return tensor.ReadBytes(Stream()); });
}
template <Element T, int kRank>
Accessor<T, kRank> WriteAccessor(const DenseTensor& tensor) {
  return internal::MakeAccessor<T, kRank>(tensor, [&] { return tensor.WriteBytes(Stream()); });
}

// For the work that `launch` queues.
template <Element T, int kRank>
Accessor<const T, kRank> ReadAccessor(Launch& launch, const DenseTensor& tensor) {
  return internal::MakeAccessor<const T, kRank>(tensor, [&] { return launch.ReadBytes(tensor); });
}
template <Element T, int kRank>
Accessor<T, kRank> WriteAccessor(Launch& launch, const DenseTensor& tensor) {
  return internal::MakeAccessor<T, kRank>(tensor, [&] { return launch.WriteBytes(tensor); });
}

}  // namespace loden

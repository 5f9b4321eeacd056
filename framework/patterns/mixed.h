#pragma once

// Between tensors and MixedVectors, at the Context's place. Neither waits for a device.

#include "loden/framework/creation.h"
#include "loden/framework/patterns/for_each.h"

namespace loden {
namespace internal {

template <typename T>
struct CopyThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const { to[i] = from[i]; }

  T* to;
  const T* from;
};

}  // namespace internal

inline namespace LODEN_BUILD_KIND {

// In row-major order.
template <Element T>
MixedVector<T> ToMixedVector(const Context& ctx, const DenseTensor& tensor) {
  const DenseTensor packed = Contiguous(ctx, tensor);
  MixedVector<T> vector;
  Launch launch(ctx);
  ForEach(
      launch, packed.numel(),
      internal::CopyThread<T>{launch.Overwrite(vector, packed.numel()), launch.Read<T>(packed)});
  return vector;
}

template <Element T>
DenseTensor FromMixedVector(const Context& ctx, const MixedVector<T>& vector) {
  DenseTensor tensor = Empty(ctx, {std::ssize(vector)}, kDataTypeOf<T>);
  Launch launch(ctx);
  ForEach(launch, tensor.numel(),
          internal::CopyThread<T>{launch.Write<T>(tensor), launch.Read(vector)});
  return tensor;
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden

#pragma once

#include <algorithm>
#include <cstdint>

#include "loden/core/arithmetic.h"
#include "loden/framework/operators/operator.h"
#include "loden/framework/patterns/build_kind.h"
#include "loden/framework/patterns/launch.h"

#ifdef __CUDACC__
#include "loden/core/cuda/device_guard.h"
#endif

namespace loden::device::inline LODEN_BUILD_KIND {

#ifdef __CUDACC__
template <typename Body>
__global__ void StrideOverGrid(int64_t count, Body body) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) body(i);
}
#endif

// Queues `body(i)` for each i in [0, count), as a GPU's threads or as a loop on `sim`'s stream.
template <typename Body>
void RunThreads(const Launch& launch, int64_t count, const Body& body) {
  if (count == 0) return;
  const Stream& stream = launch.context().stream();
  launch.Announce();
#ifdef __CUDACC__
  constexpr int kBlock = 256;
  const auto blocks = static_cast<unsigned>(std::min<int64_t>(CeilDiv(count, kBlock), 1 << 20));
  const cuda::DeviceGuard guard(stream.place().device());
  StrideOverGrid<<<blocks, kBlock, 0, static_cast<cudaStream_t>(stream.native().handle)>>>(count,
                                                                                           body);
  cuda::CheckLaunch(Operator::CurrentName());
#else
  // Backwards, so that a body that depends on the order of its threads goes wrong here too.
  stream.Enqueue([count, body] {
    for (int64_t i = count - 1; i >= 0; --i) body(i);
  });
#endif
}

}  // namespace loden::device::inline LODEN_BUILD_KIND

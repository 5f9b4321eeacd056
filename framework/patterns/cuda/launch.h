#pragma once

// Launches a __global__ function on a Context's stream. Its accesses are ordered with other streams
// and the host like any operator's, since its pointers were taken from the Launch:
//
//   Launch launch(ctx);
//   cuda::LaunchKernel(launch, Scale, blocks, 256, launch.Read<float>(x), launch.Write<float>(y));

#ifdef __CUDACC__

#include <nvtx3/nvToolsExt.h>

#include <cstddef>

#include "loden/core/cuda/device_guard.h"
#include "loden/framework/operators/operator.h"
#include "loden/framework/patterns/launch.h"

namespace loden::cuda {

// A block's threads, and its dynamic shared memory.
struct Block {
  // NOLINTBEGIN(google-explicit-constructor): a number of threads is a block.
  Block(dim3 shape, size_t bytes = 0) : threads(shape), shared_bytes(bytes) {}
  Block(unsigned count, size_t bytes = 0) : Block(dim3(count), bytes) {}
  // NOLINTEND(google-explicit-constructor)

  dim3 threads;
  size_t shared_bytes;
};

// For queueing work through CUDA or its libraries: while it lives, the Context's device is current,
// and a profiler shows the operator's name. Throws unless the Context is on a CUDA device.
class LaunchScope {
 public:
  explicit LaunchScope(const Launch& launch)
      : stream_(StreamOf(launch.context())), guard_(launch.context().place().device()) {
    nvtxRangePushA(Operator::CurrentName());
  }
  ~LaunchScope() { nvtxRangePop(); }

  cudaStream_t stream() const { return stream_; }

 private:
  static cudaStream_t StreamOf(const Context& ctx) {
    LODEN_REQUIRE(ctx.place().backend_name() == "cuda", kInvalidArgument,
                  "a CUDA kernel cannot run on ", ctx.place());
    return static_cast<cudaStream_t>(ctx.stream().native().handle);
  }

  cudaStream_t stream_;
  DeviceGuard guard_;
};

// Does not wait for the kernel. An empty grid launches nothing.
template <typename... Parameters, typename... Arguments>
void LaunchKernel(const Launch& launch, void (*kernel)(Parameters...), dim3 grid, Block block,
                  const Arguments&... arguments) {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
  const LaunchScope scope(launch);
  constexpr size_t kWithoutAsking = 48 << 10;
  if (block.shared_bytes > kWithoutAsking) {
    LODEN_CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                          static_cast<int>(block.shared_bytes)));
  }
  const cudaLaunchConfig_t config{grid,           block.threads, block.shared_bytes,
                                  scope.stream(), nullptr,       0};
  Check(cudaLaunchKernelEx(&config, kernel, arguments...), "the launch of a kernel");
}

}  // namespace loden::cuda

#endif

// A peer in the `cuda` suite: cudaMallocAsync, from a pool that never gives memory back.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <vector>

#include "loden/tools/bench/harness/operation.h"

namespace loden::bench {
namespace {

// A peer does not link Loden, so it cannot throw Loden's errors.
void Check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

cudaStream_t StreamWithKeptPool(int device) {
  Check(cudaSetDevice(device));
  cudaMemPool_t pool = nullptr;
  Check(cudaDeviceGetDefaultMemPool(&pool, device));
  uint64_t never = std::numeric_limits<uint64_t>::max();
  Check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &never));
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

const Operation kAllocateBlocks("allocate_blocks", [](const Arguments& arguments) -> Formulations {
  static auto* const stream = StreamWithKeptPool(static_cast<int>(arguments.Integer("device")));
  const auto sizes = arguments.Integers("sizes");
  const auto call = [=, blocks = std::make_shared<std::vector<void*>>(sizes.size())] {
    for (size_t i = 0; i < sizes.size(); ++i)
      Check(cudaMallocAsync(&(*blocks)[i], sizes[i], stream));
    for (void* block : *blocks) Check(cudaFreeAsync(block, stream));
    return std::ssize(*blocks);
  };
  Formulation formulation = Formulate("default", call, [](int64_t n) { return Result{{n}, {}}; });
  formulation.time = [queue = formulation.time](int64_t calls) {
    return TimeCalls(1, [&] {
      queue(calls);
      Check(cudaStreamSynchronize(stream));
    });
  };
  return {formulation};
});

}  // namespace
}  // namespace loden::bench

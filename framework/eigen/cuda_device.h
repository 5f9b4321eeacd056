#pragma once

#ifdef __CUDACC__

#include "loden/core/cuda/device_guard.h"
#include "loden/framework/eigen/scratch.h"
#include "loden/framework/eigen/tensor.h"

namespace loden::internal {

// A Context's stream and allocator, as Eigen's GpuDevice takes them.
class EigenCudaStream final : public Eigen::StreamInterface {
 public:
  explicit EigenCudaStream(const Context& ctx)
      : device_(ctx.place().device()),
        guard_(device_),
        stream_(static_cast<cudaStream_t>(ctx.stream().native().handle)),
        scratch_(ctx) {}

  const cudaStream_t& stream() const override { return stream_; }
  const cudaDeviceProp& deviceProperties() const override {
    return Eigen::GetGpuDeviceProperties(device_);
  }
  void* allocate(size_t bytes) const override { return scratch_.Allocate(bytes); }
  void deallocate(void* data) const override { scratch_.Free(data); }

  void* scratchpad() const override {
    if (scratchpad_ == nullptr) scratchpad_ = allocate(Eigen::kGpuScratchSize);
    return scratchpad_;
  }
  unsigned* semaphore() const override {
    if (semaphore_ != nullptr) return semaphore_;
    semaphore_ = static_cast<unsigned*>(allocate(sizeof(unsigned)));
    LODEN_CUDA_CHECK(cudaMemsetAsync(semaphore_, 0, sizeof(unsigned), stream_));
    return semaphore_;
  }

 private:
  int device_;
  cuda::DeviceGuard guard_;
  cudaStream_t stream_;
  mutable EigenScratch scratch_;
  mutable void* scratchpad_ = nullptr;
  mutable unsigned* semaphore_ = nullptr;
};

}  // namespace loden::internal

#endif

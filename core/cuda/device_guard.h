#pragma once

#include <cuda_runtime_api.h>

#include "loden/core/cuda/check.h"
#include "loden/core/cuda/runtime_state.h"

namespace loden::cuda {

// Makes a device this thread's current one, and then restores the caller's. Every CUDA call and
// launch happens under one. Throws, without calling CUDA, in a forked child or during exit.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device) : device_(device) {
    RequireUsableRuntime();
    LODEN_CUDA_CHECK(cudaGetDevice(&previous_));
    if (device_ != previous_) LODEN_CUDA_CHECK(cudaSetDevice(device_));
  }
  ~DeviceGuard() {
    // If the caller's device has failed, the caller's next call says so.
    if (device_ != previous_) static_cast<void>(cudaSetDevice(previous_));
  }
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;

 private:
  int device_;
  int previous_ = 0;
};

}  // namespace loden::cuda

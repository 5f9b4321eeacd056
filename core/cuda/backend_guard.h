#pragma once

// The guards under which Loden's own plugins call CUDA.

#include "loden/core/cuda/device_guard.h"
#include "loden/core/library_thread.h"

namespace loden::cuda {

// A DeviceGuard that leaves Loden's own threads on the device.
class BackendGuard : DeviceGuard {
 public:
  explicit BackendGuard(int device) : DeviceGuard(Settled(device)) {}

 private:
  static int Settled(int device) {
    if (internal::is_library_thread) {
      RequireUsableRuntime();
      LODEN_CUDA_CHECK(cudaSetDevice(device));
    }
    return device;
  }
};

// A BackendGuard for calls that are no part of any stream's work, such as allocating or polling.
// Unless the thread says so, they ruin the captures that an embedder has begun, on any thread.
class OutsideCapture {
 public:
  explicit OutsideCapture(int device) : guard_(device) {
    LODEN_CUDA_CHECK(cudaThreadExchangeStreamCaptureMode(&mode_));
  }
  ~OutsideCapture() { static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;

 private:
  BackendGuard guard_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace loden::cuda

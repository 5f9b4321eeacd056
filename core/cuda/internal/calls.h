#pragma once

// How the back end's files call CUDA.

#include <cuda_runtime_api.h>
#include <glog/logging.h>

#include "loden/core/backend.h"
#include "loden/core/cuda/check.h"
#include "loden/core/cuda/device_guard.h"
#include "loden/core/cuda/runtime_state.h"

namespace loden::cuda {

inline cudaStream_t Handle(NativeStream stream) { return static_cast<cudaStream_t>(stream.handle); }
inline cudaEvent_t Handle(NativeEvent event) { return static_cast<cudaEvent_t>(event.handle); }

// A DeviceGuard for calls that are no part of any stream's work, such as allocating or polling.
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
  DeviceGuard guard_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// Whether a call that is allowed to fail did not.
inline bool Succeeded(cudaError_t status) {
  if (status != cudaSuccess) ClearLastError(status);
  return status == cudaSuccess;
}

// For giving back a resource. A forked child or an exiting process leaves that to the driver.
template <typename Call>
void Release(int device, Call call) noexcept {
  if (runtime_state != RuntimeState::kUsable) return;
  try {
    const OutsideCapture scope(device);
    call();
  } catch (const Error& error) {
    LOG_FIRST_N(ERROR, 1) << error.what();  // After a fault every call fails alike.
  }
}

}  // namespace loden::cuda

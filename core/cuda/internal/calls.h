#pragma once

// How the back end's files call CUDA.

#include <cuda_runtime_api.h>
#include <glog/logging.h>

#include "loden/core/backend.h"
#include "loden/core/cuda/backend_guard.h"
#include "loden/core/cuda/check.h"
#include "loden/core/cuda/runtime_state.h"

namespace loden::cuda {

inline cudaStream_t Handle(NativeStream stream) { return static_cast<cudaStream_t>(stream.handle); }
inline cudaEvent_t Handle(NativeEvent event) { return static_cast<cudaEvent_t>(event.handle); }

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

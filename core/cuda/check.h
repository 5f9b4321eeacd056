#pragma once

// Turns the status of a CUDA call into an Error that names the call.
//   LODEN_CUDA_CHECK(cudaStreamSynchronize(stream));
//   Kernel<<<blocks, threads, 0, stream>>>();
//   loden::cuda::CheckLaunch("Kernel");

#include <cuda_runtime_api.h>

#include <string>
#include <string_view>

#include "loden/core/error.h"

namespace loden::cuda {

// The runtime remembers a failure, and would blame the next launch for one that has been handled.
inline void ClearLastError(cudaError_t handled) {
  if (cudaPeekAtLastError() == handled) static_cast<void>(cudaGetLastError());
}

[[noreturn, gnu::cold]] inline void ThrowStatus(cudaError_t status, std::string_view call) {
  ClearLastError(status);
  const bool lacks_code =
      status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion;
  const std::string message = StrCat(call.substr(0, call.find('(')), " failed with ",
                                     cudaGetErrorName(status), ": ", cudaGetErrorString(status),
                                     lacks_code ? " (build for this GPU with --cuda_archs)" : "");
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw Error(ErrorCode::kDevice, message);
}

// A library with a status type of its own, such as NCCL, adds an overload.
inline void Check(cudaError_t status, std::string_view call) {
  if (status != cudaSuccess) ThrowStatus(status, call);
}

// Throws if this thread's last launch was refused. Does not wait for the kernel.
inline void CheckLaunch(std::string_view kernel) { Check(cudaGetLastError(), kernel); }

}  // namespace loden::cuda

#define LODEN_CUDA_CHECK(...) ::loden::cuda::Check((__VA_ARGS__), #__VA_ARGS__)

// nvcc compiles this with the same architectures as every kernel.

#include "loden/core/cuda/internal/probe.h"

#include <array>

#include "loden/core/cuda/check.h"

namespace loden::cuda {
namespace {

__global__ void Probe() {}

bool MeansNoCode(cudaError_t status) {
  return status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
         status == cudaErrorUnsupportedPtxVersion || status == cudaErrorInvalidPtx ||
         status == cudaErrorJitCompilerNotFound || status == cudaErrorJitCompilationDisabled;
}

}  // namespace

void RequireCodeFor(int device) {
  cudaFuncAttributes attributes = {};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, Probe);
  if (!MeansNoCode(status)) return Check(status, "cudaFuncGetAttributes");
  ClearLastError(status);
  int major = 0;
  int minor = 0;
  LODEN_CUDA_CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
  LODEN_CUDA_CHECK(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
  std::array built = {__CUDA_ARCH_LIST__};
  for (int& architecture : built) architecture /= 10;
  Throw(ErrorCode::kDevice, "this build has no code that cuda:", device, " can run (",
        cudaGetErrorName(status), "): it is for ", StrJoin(built),
        ", so build with --cuda_archs=", major, minor);
}

}  // namespace loden::cuda

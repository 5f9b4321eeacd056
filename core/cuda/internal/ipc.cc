#include "loden/core/cuda/internal/ipc.h"

#include <cuda_runtime_api.h>

#include <cstring>

#include "loden/core/cuda/check.h"
#include "loden/core/cuda/internal/calls.h"

namespace loden::cuda {
namespace {

class Ipc final : public InterProcess {
 public:
  std::string Export(int device, void* block, size_t /*bytes*/) override {
    const OutsideCapture scope(device);
    cudaIpcMemHandle_t handle{};
    LODEN_CUDA_CHECK(cudaIpcGetMemHandle(&handle, block));
    return {handle.reserved, sizeof(handle.reserved)};
  }

  void Withdraw(void* /*block*/) noexcept override {}

  void* Open(int device, std::string_view bytes_of_handle, size_t /*bytes*/) override {
    cudaIpcMemHandle_t handle{};
    LODEN_REQUIRE(bytes_of_handle.size() == sizeof(handle), kInvalidArgument, "not a CUDA handle");
    std::memcpy(&handle, bytes_of_handle.data(), sizeof(handle));
    const OutsideCapture scope(device);
    void* block = nullptr;
    LODEN_CUDA_CHECK(cudaIpcOpenMemHandle(&block, handle, cudaIpcMemLazyEnablePeerAccess));
    return block;
  }

  void Close(int device, void* block, size_t /*bytes*/) noexcept override {
    Release(device, [&] { LODEN_CUDA_CHECK(cudaIpcCloseMemHandle(block)); });
  }
};

}  // namespace

InterProcess& CudaInterProcess() {
  static auto* ipc = new Ipc;
  return *ipc;
}

}  // namespace loden::cuda

// The back end "cuda". Its native handles are cudaStream_t and cudaEvent_t.

#include <cuda_runtime_api.h>
#include <glog/logging.h>
#include <pthread.h>

#include <cstdlib>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>

#include "loden/core/backend.h"
#include "loden/core/cuda/check.h"
#include "loden/core/cuda/device_guard.h"
#include "loden/core/cuda/runtime_state.h"

namespace loden::cuda {
namespace {

cudaStream_t Handle(NativeStream stream) { return static_cast<cudaStream_t>(stream.handle); }
cudaEvent_t Handle(NativeEvent event) { return static_cast<cudaEvent_t>(event.handle); }

int CountDevices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary ||
      status == cudaErrorNoDevice) {
    ClearLastError(status);
    return 0;
  }
  Check(status, "cudaGetDeviceCount");
  return count;
}

// Destructors of static tensors and streams order their work after the runtime may have gone, and
// cannot throw. No new work is accepted by then, so such calls do nothing.
template <typename Call>
void UnlessExiting(int device, Call call) {
  if (runtime_state == RuntimeState::kExiting) return;
  const DeviceGuard guard(device);
  call();
}

// A forked child or an exiting process leaves its resources to the driver.
template <typename Call>
void Release(int device, Call call) noexcept {
  if (runtime_state != RuntimeState::kUsable) return;
  try {
    const DeviceGuard guard(device);
    call();
  } catch (const Error& error) {
    LOG_FIRST_N(ERROR, 1) << error.what();  // After a fault every call fails alike.
  }
}

// Runs on a thread of the driver, where not even the task's destructor may call CUDA.
void RunAndDelete(void* task) noexcept {
  const std::unique_ptr<std::function<void()>> owned(static_cast<std::function<void()>*>(task));
  (*owned)();
}

class CudaBackend final : public Backend {
 public:
  CudaBackend() : device_count_(CountDevices()) {
    // Exit handlers run last to first, so this precedes those that the runtime has just installed.
    std::atexit([] { runtime_state = RuntimeState::kExiting; });
    pthread_atfork(nullptr, nullptr, [] { runtime_state = RuntimeState::kForked; });
  }

  int DeviceCount() override { return device_count_; }

  void* Allocate(int device, MemoryKind kind, size_t bytes) override {
    const DeviceGuard guard(device);
    void* data = nullptr;
    try {
      if (kind == MemoryKind::kDevice) {
        LODEN_CUDA_CHECK(cudaMalloc(&data, bytes));
      } else {
        // Addresses are unified, so kernels on any device use the host's pointer.
        LODEN_CUDA_CHECK(cudaHostAlloc(&data, bytes, cudaHostAllocPortable | cudaHostAllocMapped));
      }
    } catch (const OutOfMemory&) {
      return nullptr;
    }
    return data;
  }

  void Free(int device, MemoryKind kind, void* data, size_t /*bytes*/) noexcept override {
    Release(device, [&] {
      if (kind == MemoryKind::kDevice) {
        LODEN_CUDA_CHECK(cudaFree(data));
      } else {
        LODEN_CUDA_CHECK(cudaFreeHost(data));
      }
    });
  }

  NativeStream CreateStream(int device) override {
    const DeviceGuard guard(device);
    cudaStream_t stream = nullptr;
    // A blocking stream would take turns with the embedder's default stream.
    LODEN_CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return {device, stream};
  }

  void DestroyStream(NativeStream stream) noexcept override {
    Release(stream.device, [&] { LODEN_CUDA_CHECK(cudaStreamDestroy(Handle(stream))); });
  }

  void Synchronize(NativeStream stream) override {
    UnlessExiting(stream.device, [&] { LODEN_CUDA_CHECK(cudaStreamSynchronize(Handle(stream))); });
  }

  NativeEvent CreateEvent(int device) override {
    cudaEvent_t event = nullptr;
    UnlessExiting(device, [&] {
      LODEN_CUDA_CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    });
    return {device, event};
  }

  void Record(NativeEvent event, NativeStream stream) override {
    UnlessExiting(stream.device,
                  [&] { LODEN_CUDA_CHECK(cudaEventRecord(Handle(event), Handle(stream))); });
  }

  void Wait(NativeStream stream, NativeEvent event) override {
    UnlessExiting(stream.device,
                  [&] { LODEN_CUDA_CHECK(cudaStreamWaitEvent(Handle(stream), Handle(event))); });
  }

  bool IsDone(NativeEvent event) override {
    cudaError_t status = cudaSuccess;
    UnlessExiting(event.device, [&] { status = cudaEventQuery(Handle(event)); });
    if (status == cudaErrorNotReady) {
      ClearLastError(status);
      return false;
    }
    Check(status, "cudaEventQuery");
    return true;
  }

  void Synchronize(NativeEvent event) override {
    UnlessExiting(event.device, [&] { LODEN_CUDA_CHECK(cudaEventSynchronize(Handle(event))); });
  }

  void Copy(NativeStream stream, void* to, Place to_place, const void* from, Place from_place,
            size_t bytes) override {
    const DeviceGuard guard(stream.device);
    if (!to_place.is_cpu() && !from_place.is_cpu() && to_place != from_place) {
      LODEN_CUDA_CHECK(cudaMemcpyPeerAsync(to, to_place.device(), from, from_place.device(), bytes,
                                           Handle(stream)));
    } else {
      LODEN_CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, Handle(stream)));
    }
  }

  void Fill(NativeStream stream, void* data, uint8_t value, size_t bytes) override {
    const DeviceGuard guard(stream.device);
    LODEN_CUDA_CHECK(cudaMemsetAsync(data, value, bytes, Handle(stream)));
  }

  void Enqueue(NativeStream stream, std::function<void()> task) override {
    const DeviceGuard guard(stream.device);
    auto queued = std::make_unique<std::function<void()>>(std::move(task));
    LODEN_CUDA_CHECK(cudaLaunchHostFunc(Handle(stream), &RunAndDelete, queued.get()));
    std::ignore = queued.release();
  }

 private:
  const int device_count_;
};

std::unique_ptr<Backend> MakeCudaBackend() { return std::make_unique<CudaBackend>(); }

LODEN_REGISTER(BackendRegistry(), "cuda", &MakeCudaBackend);

}  // namespace
}  // namespace loden::cuda

// The back end "cuda". Its native handles are cudaStream_t and cudaEvent_t.

#include <cuda_runtime_api.h>
#include <glog/logging.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "loden/core/backend.h"
#include "loden/core/backend_extensions.h"
#include "loden/core/capture.h"
#include "loden/core/cuda/internal/address_range.h"
#include "loden/core/cuda/internal/calls.h"
#include "loden/core/cuda/internal/graphs.h"
#include "loden/core/cuda/internal/ipc.h"
#include "loden/core/cuda/internal/peers.h"
#include "loden/core/cuda/internal/pool.h"
#include "loden/core/cuda/internal/probe.h"

namespace loden::cuda {
namespace {

// Up to this, the driver takes a pageable source into the command and does not wait for the stream.
constexpr size_t kMaxInlineBytes = size_t{64} << 10;

// Names a stretch of this thread's time for a profiler, and costs a branch without one.
class TraceRange {
 public:
  explicit TraceRange(const char* name) { nvtxRangePushA(name); }
  ~TraceRange() { nvtxRangePop(); }
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
};

const char* NameOfCopy(Place to, Place from) {
  if (from.is_cpu()) return "loden upload";
  if (to.is_cpu()) return "loden download";
  return to == from ? "loden copy" : "loden peer copy";
}

int CountDevices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary ||
      status == cudaErrorNoDevice) {
    ClearLastError(status);
    int version = 0;
    if (status == cudaErrorInsufficientDriver && Succeeded(cudaDriverGetVersion(&version))) {
      LOG_IF(WARNING, version > 0) << "no cuda devices: the driver is for CUDA " << version / 1000
                                   << ", and this build needs " << CUDART_VERSION / 1000;
    }
    return 0;
  }
  Check(status, "cudaGetDeviceCount");
  return count;
}

// Destructors of static tensors and streams order their work after the runtime may have gone, and
// cannot throw. No new work is accepted by then, so such calls do nothing.
template <typename Guard = BackendGuard, typename Call>
void UnlessExiting(int device, Call call) {
  if (runtime_state == RuntimeState::kExiting) return;
  const Guard guard(device);
  call();
}

// Exit handlers run last to first, so this precedes those that CUDA has installed so far.
void StopAtExit() {
  std::atexit([] { runtime_state = RuntimeState::kExiting; });
}

// Runs on a thread of the driver, where not even the task's destructor may call CUDA.
void RunAndDelete(void* task) noexcept {
  const std::unique_ptr<std::function<void()>> owned(static_cast<std::function<void()>*>(task));
  (*owned)();
}

class CudaBackend final : public Backend,
                          public CudaGraphs,
                          public InlineUploader,
                          public StreamAdopter,
                          private DriverPool {
 public:
  CudaBackend() : device_count_(CountDevices()), prepared_(device_count_) {
    StopAtExit();
    pthread_atfork(nullptr, nullptr, [] { runtime_state = RuntimeState::kForked; });
  }

  int DeviceCount() override { return device_count_; }

  void* Allocate(int device, MemoryKind kind, size_t bytes) override {
    const OutsideCapture scope(device);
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

  std::unique_ptr<VirtualRange> ReserveAddresses(int device, size_t bytes) override {
    return ReserveDeviceAddresses(device, bytes);
  }

  DriverPool* driver_pool() override { return this; }
  InterProcess* inter_process() override { return &CudaInterProcess(); }

  NativeStream CreateStream(int device) override {
    const OutsideCapture scope(device);
    Prepare(device);
    cudaStream_t stream = nullptr;
    // A blocking stream would take turns with the embedder's default stream.
    LODEN_CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return {device, stream};
  }

  NativeStream Adopt(NativeStream stream) override {
    const OutsideCapture scope(stream.device);
    Prepare(stream.device);
    if (Handle(stream) == cudaStreamPerThread) {
      // That handle is another stream on each thread. The legacy one takes turns with them all.
      if (IsCapturing(stream)) ThrowNotCapturable("the per-thread default stream: create a stream");
      return {stream.device, cudaStreamLegacy};
    }
    if (IsCapturing(stream)) return stream;  // The question below is forbidden then.
    int device = 0;
    LODEN_CUDA_CHECK(cudaStreamGetDevice(Handle(stream), &device));
    LODEN_REQUIRE(device == stream.device, kInvalidArgument, "a stream of cuda:", device,
                  " cannot be adopted for cuda:", stream.device);
    return stream;
  }

  bool IsCapturing(NativeStream stream) override {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaError_t status = cudaSuccess;
    UnlessExiting(stream.device, [&] { status = cudaStreamIsCapturing(Handle(stream), &capture); });
    // Using the legacy stream would ruin the capture of one that takes turns with it.
    if (!Succeeded(status) && status == cudaErrorStreamCaptureImplicit) return true;
    Check(status, "cudaStreamIsCapturing");
    return capture != cudaStreamCaptureStatusNone;
  }

  void DestroyStream(NativeStream stream) noexcept override {
    Release(stream.device, [&] { LODEN_CUDA_CHECK(cudaStreamDestroy(Handle(stream))); });
  }

  void Synchronize(NativeStream stream) override {
    UnlessExiting<OutsideCapture>(stream.device, [&] {
      const TraceRange range("loden wait for stream");
      LODEN_CUDA_CHECK(cudaStreamSynchronize(Handle(stream)));
    });
  }

  NativeEvent CreateEvent(int device) override {
    cudaEvent_t event = nullptr;
    UnlessExiting<OutsideCapture>(device, [&] {
      LODEN_CUDA_CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    });
    return {device, event};
  }

  void Record(NativeEvent event, NativeStream stream) override {
    UnlessExiting(stream.device,
                  [&] { LODEN_CUDA_CHECK(cudaEventRecord(Handle(event), Handle(stream))); });
  }

  void Wait(NativeStream stream, NativeEvent event) override {
    UnlessExiting(stream.device, [&] {
      const TraceRange range("loden order streams");
      LODEN_CUDA_CHECK(cudaStreamWaitEvent(Handle(stream), Handle(event)));
    });
  }

  bool IsDone(NativeEvent event) override {
    cudaError_t status = cudaSuccess;
    UnlessExiting<OutsideCapture>(event.device, [&] { status = cudaEventQuery(Handle(event)); });
    if (status == cudaErrorNotReady) {
      ClearLastError(status);
      return false;
    }
    Check(status, "cudaEventQuery");
    return true;
  }

  void Synchronize(NativeEvent event) override {
    UnlessExiting<OutsideCapture>(event.device, [&] {
      const TraceRange range("loden wait for event");
      LODEN_CUDA_CHECK(cudaEventSynchronize(Handle(event)));
    });
  }

  void Copy(NativeStream stream, void* to, Place to_place, const void* from, Place from_place,
            size_t bytes) override {
    const BackendGuard guard(stream.device);
    const TraceRange range(NameOfCopy(to_place, from_place));
    const bool between_two = !to_place.is_cpu() && !from_place.is_cpu() && to_place != from_place;
    const bool connected = !between_two || ConnectPeers(to_place.device(), from_place.device());
    if (between_two && !IsCapturing(stream)) {
      // It goes through the host where it must, whichever call allocated the memory.
      LODEN_CUDA_CHECK(cudaMemcpyPeerAsync(to, to_place.device(), from, from_place.device(), bytes,
                                           Handle(stream)));
      return;
    }
    if (!connected) ThrowNotCapturable("a copy between devices that are not peers");
    LODEN_CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, Handle(stream)));
  }

  size_t max_inline_bytes() const override { return kMaxInlineBytes; }

  void UploadInline(NativeStream stream, void* to, const void* from, size_t bytes) override {
    // The embedder may have pinned the source, which the device would then read later.
    thread_local std::array<std::byte, kMaxInlineBytes> pageable;
    std::memcpy(pageable.data(), from, bytes);
    const OutsideCapture scope(stream.device);
    const TraceRange range("loden upload");
    LODEN_CUDA_CHECK(
        cudaMemcpyAsync(to, pageable.data(), bytes, cudaMemcpyHostToDevice, Handle(stream)));
  }

  void Fill(NativeStream stream, void* data, uint8_t value, size_t bytes) override {
    const BackendGuard guard(stream.device);
    LODEN_CUDA_CHECK(cudaMemsetAsync(data, value, bytes, Handle(stream)));
  }

  void Enqueue(NativeStream stream, std::function<void()> task) override {
    if (IsCapturing(stream)) ThrowNotCapturable("host code that is queued with Stream::Enqueue");
    const BackendGuard guard(stream.device);
    auto queued = std::make_unique<std::function<void()>>(std::move(task));
    LODEN_CUDA_CHECK(cudaLaunchHostFunc(Handle(stream), &RunAndDelete, queued.get()));
    std::ignore = queued.release();
  }

 private:
  std::unique_ptr<DevicePool> Open(int device) override { return OpenPool(device); }

  // Before a device's first stream.
  void Prepare(int device) {
    if (prepared_[device]) return;
    RequireCodeFor(device);
    StopAtExit();  // That made its context.
    prepared_[device] = true;
  }

  const int device_count_;
  std::vector<std::atomic<bool>> prepared_;
};

std::unique_ptr<Backend> MakeCudaBackend() { return std::make_unique<CudaBackend>(); }

LODEN_REGISTER(BackendRegistry(), "cuda", &MakeCudaBackend);

}  // namespace
}  // namespace loden::cuda

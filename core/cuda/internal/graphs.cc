#include "loden/core/cuda/internal/graphs.h"

#include <chrono>
#include <utility>

#include "loden/core/cuda/internal/calls.h"
#include "loden/core/janitor.h"

namespace loden::cuda {
namespace {

class ExecutableGraph final : public NativeGraph {
 public:
  ExecutableGraph(int device, cudaGraph_t graph) : device_(device) {
    LODEN_CUDA_CHECK(cudaGraphInstantiate(&executable_, graph, 0));
  }
  // The driver frees it when its last launch is over.
  ~ExecutableGraph() override {
    Release(device_, [&] { LODEN_CUDA_CHECK(cudaGraphExecDestroy(executable_)); });
  }

  void Launch(NativeStream stream) override {
    const BackendGuard guard(device_);
    LODEN_CUDA_CHECK(cudaGraphLaunch(executable_, Handle(stream)));
  }

 private:
  const int device_;
  cudaGraphExec_t executable_ = nullptr;
};

// Runs on a thread of the driver, which may not call CUDA as the object's destructor may.
void DropLater(void* object) noexcept {
  if (runtime_state != RuntimeState::kUsable) return;
  RunAfter(std::chrono::milliseconds(0),
           [object] { delete static_cast<std::shared_ptr<void>*>(object); });
}

}  // namespace

void CudaGraphs::BeginCapture(NativeStream stream) {
  const BackendGuard guard(stream.device);
  // The stricter modes would fail unrelated calls, by the embedder and by libraries such as cuBLAS.
  LODEN_CUDA_CHECK(cudaStreamBeginCapture(Handle(stream), cudaStreamCaptureModeRelaxed));
}

std::unique_ptr<NativeGraph> CudaGraphs::EndCapture(NativeStream stream) {
  const OutsideCapture scope(stream.device);
  cudaGraph_t graph = nullptr;
  LODEN_CUDA_CHECK(cudaStreamEndCapture(Handle(stream), &graph));
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owned(graph, &cudaGraphDestroy);
  return std::make_unique<ExecutableGraph>(stream.device, graph);
}

void CudaGraphs::KeepWithGraph(NativeStream stream, std::shared_ptr<void> object) {
  const OutsideCapture scope(stream.device);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cudaGraph_t graph = nullptr;
  LODEN_CUDA_CHECK(cudaStreamGetCaptureInfo(Handle(stream), &status, nullptr, &graph));
  if (status != cudaStreamCaptureStatusActive) return;
  auto kept = std::make_unique<std::shared_ptr<void>>(std::move(object));
  cudaUserObject_t holder = nullptr;
  LODEN_CUDA_CHECK(
      cudaUserObjectCreate(&holder, kept.get(), &DropLater, 1, cudaUserObjectNoDestructorSync));
  std::ignore = kept.release();
  LODEN_CUDA_CHECK(cudaGraphRetainUserObject(graph, holder, 1, cudaGraphUserObjectMove));
}

}  // namespace loden::cuda

#include "loden/framework/collective/cuda/nccl_handles.h"

#include <glog/logging.h>

#include <atomic>
#include <thread>
#include <utility>

#include "loden/core/cuda/backend_guard.h"
#include "loden/core/library_thread.h"
#include "loden/framework/collective/engine.h"

namespace loden::cuda {
namespace {

using std::chrono::milliseconds;

// This rank's work is done by then, so it has little to lose by not waiting longer for the others.
constexpr std::chrono::seconds kFinalizeTimeout(30);

ncclConfig_t NonBlocking() {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  return config;
}

}  // namespace

// Both delegate, so that the destructor runs if they throw.
NcclComm::NcclComm(int device, const ncclUniqueId& id, int rank, int size, milliseconds timeout)
    : NcclComm(device) {
  const BackendGuard guard(device_);
  ncclConfig_t config = NonBlocking();
  LODEN_CUDA_CHECK(ncclCommInitRankConfig(&comm_, size, id, rank, &config));
  AwaitReady(timeout, "opening NCCL");
}

NcclComm::NcclComm(NcclComm& parent, int color, int key, milliseconds timeout)
    : NcclComm(parent.device_) {
  const BackendGuard guard(device_);
  ncclConfig_t config = NonBlocking();
  try {
    LODEN_CUDA_CHECK(ncclCommSplit(parent.Borrow().comm, color < 0 ? NCCL_SPLIT_NOCOLOR : color,
                                   key, &comm_, &config));
    PollUntil([&] { return parent.IsReady() && (color < 0 || std::atomic_ref(comm_) != nullptr); },
              timeout, "splitting NCCL");
  } catch (const Error&) {
    parent.Abort();  // Ends the thread that would write to `comm_`.
    throw;
  }
  if (color >= 0) AwaitReady(timeout, "splitting NCCL");
}

NcclComm::~NcclComm() {
  if (comm_ == nullptr || runtime_state != RuntimeState::kUsable) return;
  try {
    const BackendGuard guard(device_);
    if (IsReady()) {
      LODEN_CUDA_CHECK(ncclCommFinalize(comm_));
      AwaitReady(kFinalizeTimeout, "closing NCCL");
      LODEN_CUDA_CHECK(ncclCommDestroy(std::exchange(comm_, nullptr)));
    }
  } catch (const Error& error) {
    VLOG(1) << error.what();
  }
  Abort();
}

NcclComm::Lease NcclComm::Borrow() {
  std::unique_lock lock(mutex_);
  LODEN_REQUIRE(comm_ != nullptr, kDevice, "the communicator was aborted");
  return {std::move(lock), comm_};
}

bool NcclComm::IsReady() {
  RequireUsableRuntime();
  ncclResult_t state = ncclSuccess;
  LODEN_CUDA_CHECK(ncclCommGetAsyncError(Borrow().comm, &state));
  Check(state, "NCCL's background work");
  return state == ncclSuccess;
}

void NcclComm::AwaitReady(milliseconds timeout, std::string_view task) {
  PollUntil([&] { return IsReady(); }, timeout, task);
}

void NcclComm::Abort() noexcept {
  std::unique_lock lock(mutex_);
  ncclComm_t doomed = std::exchange(comm_, nullptr);
  lock.unlock();  // The abort waits for the device, and other threads should fail meanwhile.
  if (doomed == nullptr || runtime_state != RuntimeState::kUsable) return;
  const auto abort = [doomed, device = device_] {
    try {
      const BackendGuard guard(device);
      LODEN_CUDA_CHECK(ncclCommAbort(doomed));
    } catch (const Error& error) {
      LOG(ERROR) << error.what();
    }
  };
  // NCCL waits until the graphs that captured it are gone, and this thread may hold one.
  if (!was_captured_) return abort();
  std::thread([abort] {
    internal::is_library_thread = true;
    abort();
  }).detach();
}

}  // namespace loden::cuda

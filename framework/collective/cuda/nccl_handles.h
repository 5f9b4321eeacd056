#pragma once

// NCCL's objects, in forms that clean up after themselves.

#include <nccl.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <string_view>

#include "loden/framework/collective/cuda/nccl_check.h"

namespace loden::cuda {

// NCCL starts the calls that this thread makes before End together.
class NcclGroup {
 public:
  NcclGroup() { LODEN_CUDA_CHECK(ncclGroupStart()); }
  ~NcclGroup() {
    if (open_) static_cast<void>(ncclGroupEnd());  // An error is on its way already.
  }
  NcclGroup(const NcclGroup&) = delete;
  NcclGroup& operator=(const NcclGroup&) = delete;

  void End() {
    open_ = false;
    LODEN_CUDA_CHECK(ncclGroupEnd());
  }

 private:
  bool open_ = true;
};

// A non-blocking communicator: no call on it waits for another rank, so each wait is a poll that
// can time out, and any thread can abort it. Thread-safe.
class NcclComm {
 public:
  // Keeps other threads from aborting the communicator, which would free it.
  struct Lease {
    std::unique_lock<std::mutex> lock;
    ncclComm_t comm;
  };

  // These return when all ranks have joined.
  NcclComm(int device, const ncclUniqueId& id, int rank, int size,
           std::chrono::milliseconds timeout);
  // With a negative color it is left empty.
  NcclComm(NcclComm& parent, int color, int key, std::chrono::milliseconds timeout);
  // Finalises and destroys it, or aborts it if that fails.
  ~NcclComm();
  NcclComm(const NcclComm&) = delete;
  NcclComm& operator=(const NcclComm&) = delete;

  // These three throw once it is aborted.
  Lease Borrow();
  // Whether the last call has done its part on the host. Throws the failure of any earlier work.
  bool IsReady();
  void AwaitReady(std::chrono::milliseconds timeout, std::string_view task);

  void NoteCapture() { was_captured_ = true; }
  // Ends its kernels, and frees it: in the background, if it must outlast a graph.
  void Abort() noexcept;

 private:
  explicit NcclComm(int device) : device_(device) {}

  const int device_;
  std::atomic<bool> was_captured_ = false;
  std::mutex mutex_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace loden::cuda

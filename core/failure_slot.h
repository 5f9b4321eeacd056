#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "loden/core/index_fault.h"
#include "loden/core/place.h"

namespace loden::internal {

// Holds the first failure of one stream's queued work until somebody awaits it. Thread-safe.
class FailureSlot {
 public:
  explicit FailureSlot(Place place) : place_(place) {}
  ~FailureSlot();
  FailureSlot(const FailureSlot&) = delete;
  FailureSlot& operator=(const FailureSlot&) = delete;

  void Set(std::exception_ptr failure);
  IndexFault* index_fault();

  bool HasFailure() const;
  // Empties the slot.
  void ThrowIfFailed();

  // Says that its stream has ended with nothing to report.
  void Close() { closed_ = true; }
  bool closed() const { return closed_; }

 private:
  bool HasIndexFault() const;

  Place place_;
  mutable std::mutex mutex_;
  std::exception_ptr failure_;
  std::atomic<IndexFault*> index_fault_ = nullptr;
  std::atomic<bool> closed_ = false;
};

// The slots of a stream and of the streams that it has waited for, whose failures spoil its
// results.
using FailureSlots = std::vector<std::shared_ptr<FailureSlot>>;

}  // namespace loden::internal

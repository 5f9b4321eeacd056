#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "loden/core/index_fault.h"
#include "loden/core/place.h"

namespace loden::internal {

// Holds the failures of one stream's queued work until somebody awaits them. Thread-safe.
class FailureSlot {
 public:
  explicit FailureSlot(Place place) : place_(place) {}
  ~FailureSlot();
  FailureSlot(const FailureSlot&) = delete;
  FailureSlot& operator=(const FailureSlot&) = delete;

  // Each piece of work that may fail takes a ticket before it is queued.
  uint64_t TakeTicket() { return ++tickets_; }
  uint64_t last_ticket() const { return tickets_; }

  void Set(uint64_t ticket, std::exception_ptr failure);
  IndexReporter MakeIndexReporter();

  bool HasFailure() const;
  // Throws the first failure of the work up to that ticket, and forgets them all.
  void ThrowIfFailed(uint64_t through);

  // Says that its stream has ended with nothing to report.
  void Close() { closed_ = true; }
  bool closed() const { return closed_; }

 private:
  // How many of each kind it holds. Kernels take the index faults in turn.
  static constexpr size_t kCapacity = 64;

  std::span<IndexFault> index_faults() const {
    return {index_faults_, index_faults_ == nullptr ? 0 : kCapacity};
  }

  Place place_;
  std::atomic<uint64_t> tickets_ = 0;
  mutable std::mutex mutex_;
  std::map<uint64_t, std::exception_ptr> failures_;
  IndexFault* index_faults_ = nullptr;
  size_t reporters_ = 0;
  std::atomic<bool> closed_ = false;
};

// The work whose failure would spoil the results at some point in a stream: that stream's own so
// far, and what it has waited for in others.
class FailureSources {
 public:
  void Add(const std::shared_ptr<FailureSlot>& slot, uint64_t through);
  void Add(const FailureSources& others);

  bool HasFailure() const;
  void ThrowIfFailed() const;

 private:
  std::map<std::shared_ptr<FailureSlot>, uint64_t> last_tickets_;
};

}  // namespace loden::internal

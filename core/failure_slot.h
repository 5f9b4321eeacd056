#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <mutex>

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

  // Each piece of work that may fail takes a ticket before it is queued.
  uint64_t TakeTicket() { return ++tickets_; }
  uint64_t last_ticket() const { return tickets_; }

  void Set(uint64_t ticket, std::exception_ptr failure);
  IndexFault* index_fault();

  bool HasFailure() const;
  // Throws and forgets a failure of the work up to that ticket.
  void ThrowIfFailed(uint64_t through);

  // Says that its stream has ended with nothing to report.
  void Close() { closed_ = true; }
  bool closed() const { return closed_; }

 private:
  bool HasIndexFault() const;

  Place place_;
  mutable std::mutex mutex_;
  std::atomic<uint64_t> tickets_ = 0;
  std::exception_ptr failure_;
  uint64_t failed_ticket_ = 0;
  std::atomic<IndexFault*> index_fault_ = nullptr;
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

#include "loden/core/failure_slot.h"

#include <algorithm>
#include <new>
#include <utility>

#include "loden/core/backend.h"
#include "loden/core/error.h"
#include "loden/core/handle_pool.h"
#include "loden/core/queued_error.h"

namespace loden {
namespace {

Error BadIndex(int64_t index, int64_t limit) {
  return {ErrorCode::kOutOfRange, StrCat("index ", index, " is out of range for ", limit, " rows")};
}

}  // namespace

void ThrowBadIndex(int64_t index, int64_t limit) { throw BadIndex(index, limit); }

namespace internal {

// Pooled, because freeing pinned memory can stall a whole device.
FailureSlot::~FailureSlot() {
  if (index_fault_ != nullptr) HandlePool<IndexFault*>::Put(place_, index_fault_);
}

void FailureSlot::Set(uint64_t ticket, std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  if (failure_) return;
  failure_ = std::move(failure);
  failed_ticket_ = ticket;
}

IndexFault* FailureSlot::index_fault() {
  if (IndexFault* fault = index_fault_) return fault;
  const std::lock_guard lock(mutex_);
  if (index_fault_ == nullptr) {
    void* memory = HandlePool<IndexFault*>::Take(place_).value_or(nullptr);
    if (memory == nullptr) {
      memory = place_.backend().Allocate(place_.device(), MemoryKind::kPinned, sizeof(IndexFault));
    }
    if (memory == nullptr) throw OutOfMemory(StrCat("out of pinned memory for ", place_));
    index_fault_ = new (memory) IndexFault;
  }
  return index_fault_;
}

bool FailureSlot::HasIndexFault() const {
  IndexFault* fault = index_fault_;
  return fault != nullptr && std::atomic_ref(fault->state).load() == IndexFault::kReady;
}

bool FailureSlot::HasFailure() const {
  const std::lock_guard lock(mutex_);
  return failure_ || HasIndexFault();
}

void FailureSlot::ThrowIfFailed(uint64_t through) {
  const std::lock_guard lock(mutex_);
  if (failure_ && failed_ticket_ <= through)
    std::rethrow_exception(std::exchange(failure_, nullptr));
  if (!HasIndexFault()) return;
  IndexFault& fault = *index_fault_;
  if (fault.ticket > through) return;
  QueuedError error(BadIndex(fault.index, fault.limit), fault.name);
  std::atomic_ref(fault.state).store(IndexFault::kEmpty);
  throw QueuedError(std::move(error));
}

void FailureSources::Add(const std::shared_ptr<FailureSlot>& slot, uint64_t through) {
  if (through == 0) return;
  uint64_t& last = last_tickets_[slot];
  last = std::max(last, through);
}

void FailureSources::Add(const FailureSources& others) {
  for (const auto& [slot, through] : others.last_tickets_) Add(slot, through);
  std::erase_if(last_tickets_, [](const auto& source) { return source.first->closed(); });
}

bool FailureSources::HasFailure() const {
  return std::ranges::any_of(last_tickets_,
                             [](const auto& source) { return source.first->HasFailure(); });
}

void FailureSources::ThrowIfFailed() const {
  for (const auto& [slot, through] : last_tickets_) slot->ThrowIfFailed(through);
}

}  // namespace internal
}  // namespace loden

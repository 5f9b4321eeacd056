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

bool IsReady(IndexFault& fault) {
  return std::atomic_ref(fault.state).load() == IndexFault::kReady;
}

}  // namespace

void ThrowBadIndex(int64_t index, int64_t limit) { throw BadIndex(index, limit); }

namespace internal {

// Pooled, because freeing pinned memory can stall a whole device.
FailureSlot::~FailureSlot() {
  if (index_faults_ != nullptr) HandlePool<IndexFault*>::Put(place_, index_faults_);
}

void FailureSlot::Set(uint64_t ticket, std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  if (failures_.size() == kCapacity) failures_.erase(std::prev(failures_.end()));
  failures_[ticket] = std::move(failure);
}

IndexReporter FailureSlot::MakeIndexReporter() {
  const std::lock_guard lock(mutex_);
  if (index_faults_ == nullptr) {
    void* memory = HandlePool<IndexFault*>::Take(place_).value_or(nullptr);
    if (memory == nullptr) {
      memory = place_.backend().Allocate(place_.device(), MemoryKind::kPinned,
                                         kCapacity * sizeof(IndexFault));
    }
    if (memory == nullptr) throw OutOfMemory(StrCat("out of pinned memory for ", place_));
    index_faults_ = new (memory) IndexFault[kCapacity];
  }
  return {&index_faults_[reporters_++ % kCapacity], TakeTicket()};
}

bool FailureSlot::HasFailure() const {
  const std::lock_guard lock(mutex_);
  return !failures_.empty() || std::ranges::any_of(index_faults(), IsReady);
}

void FailureSlot::ThrowIfFailed(uint64_t through) {
  const std::lock_guard lock(mutex_);
  for (IndexFault& fault : index_faults()) {
    if (!IsReady(fault) || fault.ticket > through) continue;
    failures_[fault.ticket] =
        std::make_exception_ptr(QueuedError(BadIndex(fault.index, fault.limit), fault.name));
    std::atomic_ref(fault.state).store(IndexFault::kEmpty);
  }
  const auto later = failures_.upper_bound(through);
  if (later == failures_.begin()) return;
  const std::exception_ptr first = failures_.begin()->second;
  failures_.erase(failures_.begin(), later);
  std::rethrow_exception(first);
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

#include "loden/framework/collective/supervisor.h"

#include <algorithm>
#include <exception>

#include "loden/core/capture.h"
#include "loden/core/library_thread.h"
#include "loden/core/queued_error.h"
#include "loden/core/stream_state.h"

namespace loden::internal {
namespace {

constexpr std::chrono::milliseconds kPatrolPeriod(5);

bool SurelyDone(const Event& event) {
  try {
    return event.IsDone();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Supervisor::~Supervisor() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  if (patrol_.joinable()) patrol_.join();
}

void Supervisor::Watch(const Stream& stream, Collective kind) {
  if (IsCapturing(stream)) return;  // Nothing runs yet.
  // A ticket reports a failure as Stream::Enqueue would, without stalling the device for host code.
  std::shared_ptr<FailureSlot> slot = StreamState::Find(stream.id())->own_failure_slot();
  const uint64_t ticket = slot->TakeTicket();
  Work work{kind, stream.Record(), std::move(slot), ticket};

  const std::lock_guard lock(mutex_);
  ThrowIfFailedLocked();
  if (!patrol_.joinable()) patrol_ = std::thread(&Supervisor::Patrol, this);
  if (unfinished_.empty()) {
    first_began_ = Clock::now();
    changed_.notify_one();
  }
  unfinished_.push_back(std::move(work));
}

void Supervisor::Fail(const Error& reason) {
  {
    const std::lock_guard lock(mutex_);
    if (failure_) return;
    failure_ = reason;
    // Before the abort lets the streams go on, so that no wait takes the results for good ones.
    for (const Work& work : std::exchange(unfinished_, {})) {
      if (SurelyDone(work.done)) continue;
      work.slot->Set(work.ticket, std::make_exception_ptr(QueuedError(reason, NameOf(work.kind))));
    }
  }
  engine_->Abort();
}

void Supervisor::ThrowIfFailed() const {
  const std::lock_guard lock(mutex_);
  ThrowIfFailedLocked();
}

void Supervisor::ThrowIfFailedLocked() const {
  LODEN_REQUIRE(!failure_, kDevice, "the communicator was aborted: ", failure_->what());
}

void Supervisor::Patrol() {
  internal::is_library_thread = true;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closing_ || !unfinished_.empty(); });
    if (unfinished_.empty()) return;
    changed_.wait_for(lock, kPatrolPeriod);
    if (const std::optional<Error> failure = Inspect()) {
      lock.unlock();
      return Fail(*failure);
    }
  }
}

std::optional<Error> Supervisor::Inspect() try {
  while (!unfinished_.empty() && unfinished_.front().done.IsDone()) {
    unfinished_.pop_front();
    first_began_ = Clock::now();
  }
  if (unfinished_.empty()) return std::nullopt;
  engine_->ThrowIfFailed();
  RequireInTime(Clock::now() - first_began_, timeout(), "a queued call");
  return std::nullopt;
} catch (const Error& error) {
  return error;
}

}  // namespace loden::internal

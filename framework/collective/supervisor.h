#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "loden/core/error.h"
#include "loden/core/failure_slot.h"
#include "loden/framework/collective/engine.h"

namespace loden::internal {

// Owns an engine, and aborts it when it fails or its queued work is overdue. A host that waits for
// a stream cannot poll the engine too, so a thread does, while any such work is unfinished.
// Thread-safe.
class Supervisor {
 public:
  Supervisor(std::unique_ptr<CollectiveEngine> engine, std::chrono::milliseconds timeout)
      : engine_(std::move(engine)), timeout_(timeout) {}
  // Waits until the watched work is done or aborted.
  ~Supervisor();
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  CollectiveEngine& engine() const { return *engine_; }
  std::chrono::milliseconds timeout() const { return timeout_; }
  void set_timeout(std::chrono::milliseconds timeout) { timeout_ = timeout; }

  // Watches the work that was just queued on a device's stream. Its time runs from when the work
  // that was watched before it is done.
  void Watch(const Stream& stream, Collective kind);

  // Aborts the engine, and gives the reason to the next wait for each unfinished piece of work.
  // The first reason stands.
  void Fail(const Error& reason);
  void ThrowIfFailed() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Work {
    Collective kind;
    Event done;
    std::shared_ptr<FailureSlot> slot;
    uint64_t ticket;
  };

  void Patrol();
  // Forgets the work that is done, and returns the failure of the rest, if it has one.
  std::optional<Error> Inspect();
  void ThrowIfFailedLocked() const;

  const std::unique_ptr<CollectiveEngine> engine_;
  std::atomic<std::chrono::milliseconds> timeout_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Work> unfinished_;
  Clock::time_point first_began_;
  std::optional<Error> failure_;
  bool closing_ = false;
  std::thread patrol_;
};

}  // namespace loden::internal

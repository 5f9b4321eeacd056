#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "loden/core/fork.h"
#include "loden/core/function_ref.h"
#include "loden/framework/channel/connection.h"
#include "loden/framework/channel/link.h"

namespace loden::channel {

enum class Direction : uint8_t { kSend, kReceive };

// A user's call, while it is pending.
class Operation {
 public:
  Operation(Direction direction, Deadline deadline) : direction_(direction), deadline_(deadline) {}
  virtual ~Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

 protected:
  // Gives the engine its job.
  virtual const Job& Begin(Engine& engine) = 0;
  // Calls the user back.
  virtual void Notify() = 0;

  // Null unless the operation ended because the whole engine did.
  const ChannelError* failure() const { return failure_; }

 private:
  friend class Driver;

  Direction direction_;
  Deadline deadline_;
  const Job* job_ = nullptr;
  const ChannelError* failure_ = nullptr;
  size_t weight_ = 0;
  bool is_awaited_ = false;
  bool is_finished_ = false;
};

// Runs an Engine for a Channel or a Pipe, and keeps the promises in channel.h.
//
// A thread that waits does the work itself, so nothing is handed between threads. Otherwise the
// driver's own thread does, which starts with the first callback. Either spins for a moment when
// it runs out of work, and then sleeps.
class Driver : public std::enable_shared_from_this<Driver> {
 public:
  // Dropping the result closes the driver, and waits for its callbacks unless it is within one.
  static std::shared_ptr<Driver> Make(std::unique_ptr<Connection> connection,
                                      std::unique_ptr<Engine> engine);

  Driver(std::unique_ptr<Connection> connection, std::unique_ptr<Engine> engine);

  // Notifies later, on the driver's thread. Outside a callback it blocks while the pending
  // operations before this one weigh more than `window`.
  void Start(std::unique_ptr<Operation> operation, size_t weight = 0, size_t window = SIZE_MAX);
  // Returns when the operation has finished, and does not notify.
  void Run(Operation& operation);
  void Close();

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Clock = Deadline::Clock;

  Lock Enter();
  void Acquire(Lock& lock);
  void GiveWay(Lock& lock);
  void Shutdown();

  // These need the lock held.
  void Submit(Operation& operation);
  void Wait(Lock& lock, FunctionRef<bool()> is_over);
  void Drive(Lock& lock, FunctionRef<bool()> is_over);
  bool Step();
  void Sleep(Lock& lock, Clock::duration idle);
  void CheckDeadlines();
  void Retire();
  void FinishOldest(std::deque<Operation*>& queue);
  void Abort(ChannelError reason);
  void Wake();
  void Serve();
  bool has_pending() const { return !pending_[0].empty() || !pending_[1].empty(); }
  bool needs_thread() const { return !finished_.empty() || (waiters_ == 0 && has_pending()); }

  const uint32_t fork_generation_ = ForkGeneration();
  const Bell bell_;  // For the thread that sleeps in poll().

  std::atomic<int> contenders_ = 0;  // Threads that want the lock.
  std::mutex mutex_;
  std::condition_variable changed_;  // For those who wait while another sleeps in poll().
  std::condition_variable needed_;   // For the driver's thread.

  std::unique_ptr<Connection> connection_;
  std::unique_ptr<Engine> engine_;  // Null after a failure.
  std::optional<ChannelError> failure_;
  std::array<std::deque<Operation*>, 2> pending_;     // By direction.
  std::vector<std::unique_ptr<Operation>> finished_;  // Yet to be notified.
  size_t submitted_weight_ = 0;
  size_t finished_weight_ = 0;
  Deadline next_deadline_;  // No pending operation's is earlier.
  Deadline peer_lost_;      // When to give up on a peer that has hung up.

  std::thread thread_;
  std::thread::id thread_id_;
  int waiters_ = 0;
  bool shares_core_ = false;  // The last yield took so long that another thread must have run.
  bool has_sleeper_ = false;
  bool bell_is_rung_ = false;
  bool is_shut_down_ = false;
};

}  // namespace loden::channel

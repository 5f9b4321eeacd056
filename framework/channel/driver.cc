#include "loden/framework/channel/driver.h"

#include <glog/logging.h>
#include <pthread.h>

#include <algorithm>
#include <utility>

#include "loden/core/backoff.h"
#include "loden/core/library_thread.h"

namespace loden::channel {
namespace {

using namespace std::chrono_literals;

// Longer than waking a thread takes, or two ends that had both slept would never again find the
// other awake.
constexpr auto kSpin = 100us;
// The peer may be waiting for this very core.
constexpr auto kSpinWithoutYielding = 2us;
constexpr int kStepsBetweenClockReads = 16;
constexpr int kLockSpins = 2000;
constexpr Deadline::Clock::duration kLongestNap = 2ms;
// On a network, the peer's last acknowledgements may come after the news that it has hung up.
constexpr auto kNetworkGrace = 250ms;

}  // namespace

std::shared_ptr<Driver> Driver::Make(std::unique_ptr<Connection> connection,
                                     std::unique_ptr<Engine> engine) {
  auto* owner = new auto(std::make_shared<Driver>(std::move(connection), std::move(engine)));
  return {owner->get(), [owner](Driver* driver) {
            // A child of fork() must leave alone what its parent is still using.
            if (driver->fork_generation_ != ForkGeneration()) return;
            driver->Shutdown();
            delete owner;
          }};
}

Driver::Driver(std::unique_ptr<Connection> connection, std::unique_ptr<Engine> engine)
    : connection_(std::move(connection)), engine_(std::move(engine)) {
  connection_->StopWaiting();
}

void Driver::Start(std::unique_ptr<Operation> operation, size_t weight, size_t window) {
  const auto kept = shared_from_this();  // A callback may drop the owner while this waits.
  Lock lock = Enter();
  if (thread_id_ == std::thread::id()) {
    thread_ = std::thread([self = shared_from_this()] { self->Serve(); });
    thread_id_ = thread_.get_id();
  }
  const size_t weight_before = submitted_weight_;
  operation->weight_ = weight;
  Submit(*operation.release());
  if (std::this_thread::get_id() == thread_id_) return;
  Step();
  Wait(lock, [&] {
    return finished_weight_ >= weight_before || weight_before - finished_weight_ <= window;
  });
}

void Driver::Run(Operation& operation) {
  const auto kept = shared_from_this();
  Lock lock = Enter();
  operation.is_awaited_ = true;
  Submit(operation);
  Wait(lock, [&] { return operation.is_finished_; });
}

void Driver::Close() {
  if (fork_generation_ != ForkGeneration()) return;
  const Lock lock = Enter();
  Abort({Reason::kClosed, "this end was closed"});
}

void Driver::Shutdown() {
  Close();
  Lock lock = Enter();
  is_shut_down_ = true;
  needed_.notify_one();
  lock.unlock();
  if (!thread_.joinable()) return;
  std::this_thread::get_id() == thread_id_ ? thread_.detach() : thread_.join();
}

Driver::Lock Driver::Enter() {
  LODEN_REQUIRE(fork_generation_ == ForkGeneration(), kFailedPrecondition,
                "a child of fork() cannot use its parent's channel or pipe: open another");
  Lock lock(mutex_, std::defer_lock);
  Acquire(lock);
  return lock;
}

void Driver::Acquire(Lock& lock) {
  if (lock.try_lock()) return;
  ++contenders_;
  for (int i = 0; i < kLockSpins && !lock.try_lock(); ++i) CpuRelax();
  if (!lock.owns_lock()) lock.lock();
  --contenders_;
}

// A mutex is not fair, and a thread that drives would otherwise take it straight back.
void Driver::GiveWay(Lock& lock) {
  const int contenders = contenders_.load(std::memory_order_relaxed);
  if (contenders == 0) return;
  lock.unlock();
  for (int i = 0; i < kLockSpins && contenders_.load(std::memory_order_relaxed) >= contenders;
       ++i) {
    CpuRelax();
  }
  Acquire(lock);
}

void Driver::Submit(Operation& operation) {
  std::deque<Operation*>& queue = pending_[std::to_underlying(operation.direction_)];
  queue.push_back(&operation);
  submitted_weight_ += operation.weight_;
  if (failure_) {
    operation.failure_ = &*failure_;
    return FinishOldest(queue);
  }
  next_deadline_ = std::min(next_deadline_, operation.deadline_);
  try {
    operation.job_ = &operation.Begin(*engine_);
  } catch (...) {
    Abort(CurrentError());
  }
  Wake();
}

void Driver::Wait(Lock& lock, FunctionRef<bool()> is_over) {
  ++waiters_;
  Drive(lock, is_over);
  --waiters_;
  if (needs_thread()) needed_.notify_one();
}

void Driver::Drive(Lock& lock, FunctionRef<bool()> is_over) {
  int idle_steps = 0;
  std::optional<Clock::time_point> idle_since;
  while (!is_over()) {
    if (Step()) {
      idle_steps = 0;
      idle_since.reset();
      if (is_over()) return;
    } else if (++idle_steps < kStepsBetweenClockReads) {
      CpuRelax();
    } else {
      idle_steps = 0;
      const Clock::time_point now = Clock::now();
      if (!idle_since) idle_since = now;
      const Clock::duration idle = now - *idle_since;
      if (idle >= kSpin) {
        Sleep(lock, idle);
      } else if (shares_core_ || idle >= kSpinWithoutYielding) {
        lock.unlock();
        std::this_thread::yield();
        Acquire(lock);
        shares_core_ = Clock::now() - now >= kSpinWithoutYielding;
      }
    }
    GiveWay(lock);
  }
}

// True if anything changed.
bool Driver::Step() {
  if (failure_) return true;
  try {
    const bool advanced = engine_->Advance();
    if (advanced) {
      Retire();
      Wake();
    }
    CheckDeadlines();
    if (!advanced && peer_lost_.HasPassed()) Fail(Reason::kPeerGone, "the peer has closed or died");
    return advanced;
  } catch (...) {
    Abort(CurrentError());
    return true;
  }
}

void Driver::CheckDeadlines() {
  if (!next_deadline_.HasPassed()) return;
  next_deadline_ = {};
  for (const auto& queue : pending_) {
    for (const Operation* operation : queue) {
      next_deadline_ = std::min(next_deadline_, operation->deadline_);
    }
  }
  if (next_deadline_.HasPassed()) Fail(Reason::kDeadline, "a deadline passed, so this end closed");
}

void Driver::Sleep(Lock& lock, Clock::duration idle) {
  if (has_sleeper_) return changed_.wait(lock);
  try {
    Wakeups wakeups;
    engine_->Watch(wakeups);
    if (Step()) return;
    const bool watches_peer = peer_lost_.is_never();
    std::vector<pollfd> fds = {{watches_peer ? connection_->socket() : -1, POLLRDHUP, 0},
                               {watches_peer ? connection_->peer_process() : -1, POLLIN, 0},
                               {bell_.fd(), POLLIN, 0}};
    for (const int fd : wakeups.readable) fds.push_back({fd, POLLIN, 0});
    Deadline until = std::min(next_deadline_, peer_lost_);
    if (wakeups.needs_polling) until = std::min<Deadline>(until, std::min(idle / 8, kLongestNap));

    has_sleeper_ = true;
    lock.unlock();
    Poll(fds, until);
    Acquire(lock);
    if (!failure_ && (fds[0].revents != 0 || fds[1].revents != 0)) {
      peer_lost_ = connection_->is_local() ? 0ms : kNetworkGrace;
    }
  } catch (...) {
    if (!lock.owns_lock()) Acquire(lock);
    Abort(CurrentError());
  }
  has_sleeper_ = false;
  if (std::exchange(bell_is_rung_, false)) bell_.Silence();
  changed_.notify_all();
}

// The sleeper wakes the others in its turn.
void Driver::Wake() {
  if (has_sleeper_ && !std::exchange(bell_is_rung_, true)) bell_.Ring();
}

void Driver::Retire() {
  for (auto& queue : pending_) {
    while (!queue.empty() && queue.front()->job_ != nullptr && queue.front()->job_->done) {
      FinishOldest(queue);
    }
  }
}

void Driver::FinishOldest(std::deque<Operation*>& queue) {
  Operation* operation = queue.front();
  queue.pop_front();
  operation->is_finished_ = true;
  finished_weight_ += operation->weight_;
  if (operation->is_awaited_) return;
  if (finished_.empty()) needed_.notify_one();
  finished_.emplace_back(operation);
}

void Driver::Abort(ChannelError reason) {
  if (failure_) return;
  Retire();
  failure_ = std::move(reason);
  engine_ = nullptr;
  connection_->HangUp();
  for (auto& queue : pending_) {
    while (!queue.empty()) {
      queue.front()->failure_ = &*failure_;
      FinishOldest(queue);
    }
  }
  Wake();
}

void Driver::Serve() {
  internal::is_library_thread = true;
  pthread_setname_np(pthread_self(), "loden-channel");
  std::vector<std::unique_ptr<Operation>> batch;
  Lock lock(mutex_);
  while (true) {
    needed_.wait(lock, [&] { return needs_thread() || is_shut_down_; });
    if (!needs_thread()) return;
    Drive(lock, [&] { return !finished_.empty() || !needs_thread(); });
    batch.swap(finished_);
    lock.unlock();
    for (std::unique_ptr<Operation>& operation : batch) {
      try {
        operation->Notify();
      } catch (...) {
        LOG(ERROR) << "a channel's callback threw: " << CurrentError().what();
      }
      operation = nullptr;
    }
    batch.clear();
    Acquire(lock);
  }
}

}  // namespace loden::channel

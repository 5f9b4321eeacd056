#include "loden/core/janitor.h"

#include <glog/logging.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "loden/core/error.h"
#include "loden/core/fork.h"
#include "loden/core/library_thread.h"

namespace loden {
namespace {

using Clock = std::chrono::steady_clock;
using Task = std::function<void()>;

struct Fenced {
  // Waiting for a fence that is known to be passed tells a checker why the task is safe.
  void Run() const {
    fence.Drain();
    task();
  }

  Fence fence;
  Task task;
};

// It polls: a blocking wait for one fence would hold up the others, and a stream's callbacks are
// skipped once its device has failed.
class Janitor {
 public:
  void Add(Fence fence, Task task) {
    const std::lock_guard lock(mutex_);
    if (fenced_.empty()) poll_interval_ = kFirstPoll;
    fenced_.push_back({std::move(fence), std::move(task)});
    if (fenced_.size() == 1) Wake();
  }

  void Add(Clock::time_point due, Task task) {
    const std::lock_guard lock(mutex_);
    timed_.emplace(due, std::move(task));
    Wake();
  }

  void FinishFenced() {
    // Not for ever: a running task may be waiting for a lock that this thread's caller holds.
    const std::unique_lock running(running_, kPatience);
    std::list<Fenced> items = TakeFenced();
    try {
      for (; !items.empty(); items.pop_front()) items.front().Run();
    } catch (const Error&) {
      // The wait may only have been refused, for as long as a stream is being captured.
      for (Fenced& item : items) Add(std::move(item.fence), std::move(item.task));
      throw;
    }
  }

 private:
  static constexpr Clock::duration kFirstPoll = std::chrono::microseconds(100);
  static constexpr Clock::duration kLastPoll = std::chrono::milliseconds(20);
  static constexpr Clock::duration kPatience = std::chrono::seconds(1);

  // Keeps tasks from running among the program's static destructors.
  static void StopAtExit() {
    auto& janitor = PerProcess<Janitor>();
    janitor.stopped_ = true;
    const std::unique_lock running(janitor.running_, kPatience);
  }

  void Wake() {
    if (has_thread_) return wake_.notify_one();
    [[maybe_unused]] static const int kHooked = std::atexit(&StopAtExit);
    std::thread([this] { Serve(); }).detach();
    has_thread_ = true;
  }

  std::list<Fenced> TakeFenced() {
    const std::lock_guard lock(mutex_);
    return std::exchange(fenced_, {});
  }

  void Serve() {
    internal::is_library_thread = true;
    while (Sleep()) {
      const std::lock_guard running(running_);
      if (stopped_) return;
      RunPassed();
      while (const Task task = TakeDue()) task();
    }
  }

  // Returns false if there is nothing left to wait for.
  bool Sleep() {
    std::unique_lock lock(mutex_);
    if (fenced_.empty() && timed_.empty()) return has_thread_ = false;
    Clock::time_point until = timed_.empty() ? Clock::time_point::max() : timed_.begin()->first;
    if (!fenced_.empty()) until = std::min(until, Clock::now() + poll_interval_);
    poll_interval_ = std::min(2 * poll_interval_, kLastPoll);
    wake_.wait_until(lock, until);
    return true;
  }

  void RunPassed() {
    std::list<Fenced> items = TakeFenced();
    items.remove_if([](const Fenced& item) {
      try {
        if (!item.fence.IsDone()) return false;
        item.Run();
      } catch (const Error& error) {
        // The device is lost, and nobody can tell when the task would be safe.
        VLOG(1) << "dropping a clean-up: " << error.what();
      }
      return true;
    });
    const std::lock_guard lock(mutex_);
    fenced_.splice(fenced_.begin(), items);
  }

  Task TakeDue() {
    const std::lock_guard lock(mutex_);
    if (timed_.empty() || timed_.begin()->first > Clock::now()) return nullptr;
    return std::move(timed_.extract(timed_.begin()).mapped());
  }

  std::recursive_timed_mutex running_;  // Held while tasks run.
  std::atomic<bool> stopped_ = false;

  std::mutex mutex_;
  std::condition_variable wake_;
  bool has_thread_ = false;
  Clock::duration poll_interval_ = kFirstPoll;
  std::list<Fenced> fenced_;
  std::multimap<Clock::time_point, Task> timed_;
};

}  // namespace

void RunAfter(Fence fence, std::function<void()> task) {
  if (!fence.IsDone()) return PerProcess<Janitor>().Add(std::move(fence), std::move(task));
  Fenced{std::move(fence), std::move(task)}.Run();
}

void RunAfter(std::chrono::milliseconds delay, std::function<void()> task) {
  PerProcess<Janitor>().Add(Clock::now() + delay, std::move(task));
}

void FinishFencedTasks() { PerProcess<Janitor>().FinishFenced(); }

}  // namespace loden

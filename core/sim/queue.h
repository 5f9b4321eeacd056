#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace loden::sim {

// Runs tasks in order on a thread of its own, which ends when it has been idle for a while.
// Thread-safe.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  void Push(std::function<void()> task);

  // Stands for all the tasks pushed so far.
  uint64_t Ticket() const;
  bool IsDone(uint64_t ticket) const;
  void Await(uint64_t ticket) const;

 private:
  void Serve();

  mutable std::mutex mutex_;
  mutable std::condition_variable finished_one_;
  std::condition_variable pushed_one_;
  std::deque<std::function<void()>> tasks_;
  uint64_t pushed_ = 0;
  uint64_t finished_ = 0;
  bool has_thread_ = false;
};

}  // namespace loden::sim

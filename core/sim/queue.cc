#include "loden/core/sim/queue.h"

#include <chrono>
#include <thread>
#include <utility>

namespace loden::sim {

void Queue::Push(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (!has_thread_) std::thread([self = shared_from_this()] { self->Serve(); }).detach();
  has_thread_ = true;
  tasks_.push_back(std::move(task));
  ++pushed_;
  pushed_one_.notify_one();
}

uint64_t Queue::Ticket() const {
  const std::lock_guard lock(mutex_);
  return pushed_;
}

bool Queue::IsDone(uint64_t ticket) const {
  const std::lock_guard lock(mutex_);
  return finished_ >= ticket;
}

void Queue::Await(uint64_t ticket) const {
  std::unique_lock lock(mutex_);
  finished_one_.wait(lock, [&] { return finished_ >= ticket; });
}

void Queue::Serve() {
  std::unique_lock lock(mutex_);
  while (pushed_one_.wait_for(lock, std::chrono::seconds(1), [&] { return !tasks_.empty(); })) {
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
    ++finished_;
    finished_one_.notify_all();
  }
  has_thread_ = false;
}

}  // namespace loden::sim

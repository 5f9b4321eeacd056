#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>
#include <vector>

namespace loden::bench {

// Waits without sleeping, since waking up would cost more than the work being timed.
template <typename Condition>
void SpinUntil(Condition condition) {
  for (int spins = 1; !condition(); ++spins) {
    if (spins % 4096 == 0) std::this_thread::yield();
  }
}

// The calling thread and some others. They last from batch to batch, as do their thread caches.
class Team {
 public:
  explicit Team(int size) {
    for (int member = 1; member < size; ++member) {
      others_.emplace_back([this, member](const std::stop_token& stop) { Serve(member, stop); });
    }
  }

  int size() const { return static_cast<int>(others_.size()) + 1; }

  // Calls `work(member)` on every member at once, and returns how long the slowest took.
  std::chrono::nanoseconds Run(const std::function<void(int)>& work) {
    work_ = &work;
    finished_ = 0;
    const auto start = std::chrono::steady_clock::now();
    ++round_;
    work(0);
    SpinUntil([&] { return finished_ == others_.size(); });
    return std::chrono::steady_clock::now() - start;
  }

 private:
  void Serve(int member, const std::stop_token& stop) {
    for (int served = 0;; ++served) {
      SpinUntil([&] { return round_ != served || stop.stop_requested(); });
      if (stop.stop_requested()) return;
      (*work_)(member);
      ++finished_;
    }
  }

  const std::function<void(int)>* work_ = nullptr;
  std::atomic<int> round_ = 0;
  std::atomic<size_t> finished_ = 0;
  std::vector<std::jthread> others_;  // Last, so that they stop first.
};

}  // namespace loden::bench

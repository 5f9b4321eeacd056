#pragma once

#include <atomic>
#include <functional>

#include "loden/core/thread_pool.h"

namespace loden::test {

// An embedder's pool, which counts the tasks that it is given and runs them at once.
class CountingPool final : public ThreadPool {
 public:
  int size() const override { return 2; }
  void Schedule(std::function<void()> task) override {
    ++count_;
    task();
  }

  // Since the last call.
  int TakeCount() { return count_.exchange(0); }

 private:
  std::atomic<int> count_ = 0;
};

}  // namespace loden::test

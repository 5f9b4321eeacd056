#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "loden/core/function_ref.h"

namespace loden {

// The threads that CPU kernels run on. To lend Loden yours, implement size and Schedule.
// Thread-safe.
class ThreadPool {
 public:
  virtual ~ThreadPool() = default;

  // How many threads may work on one loop, counting the caller.
  virtual int size() const = 0;

  // Runs `task` on some thread, now or later. ParallelFor never waits for a task to start, so a
  // busy pool costs only speed, and loops may nest.
  virtual void Schedule(std::function<void()> task) = 0;

  // Calls `body(i)` for each i in [0, count), on this thread and the pool's, and returns when all
  // are done. If calls throw, it rethrows the one with the lowest i.
  virtual void ParallelFor(int64_t count, FunctionRef<void(int64_t)> body);
};

// Loden's own pool, on Eigen's. It starts `size - 1` threads at its first parallel loop, and again
// in a child of fork().
std::shared_ptr<ThreadPool> MakeThreadPool(int size);

// The one that stock Contexts share. --loden_threads sets its size.
const std::shared_ptr<ThreadPool>& DefaultThreadPool();

}  // namespace loden

#include "loden/core/thread_pool.h"

#include <gflags/gflags.h>
#include <sched.h>

#include <algorithm>

#include "loden/core/parallel_loop.h"

DEFINE_int32(loden_threads, 0, "Threads for CPU kernels; 0 means one for each available core.");

namespace loden {
namespace {

int AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

}  // namespace

void ThreadPool::ParallelFor(int64_t count, FunctionRef<void(int64_t)> body) {
  const int threads = static_cast<int>(std::min<int64_t>(count, size()));
  if (threads <= 1) {
    for (int64_t index = 0; index < count; ++index) body(index);
    return;
  }
  const auto loop = std::make_shared<internal::ParallelLoop>(count, threads, body);
  try {
    for (int helper = 1; helper < threads; ++helper) Schedule([loop] { loop->Help(); });
  } catch (...) {
    loop->Lead();  // Helpers that were scheduled must not outlive `body`.
    throw;
  }
  loop->Lead();
}

const std::shared_ptr<ThreadPool>& DefaultThreadPool() {
  static const auto* pool = new std::shared_ptr<ThreadPool>(
      MakeThreadPool(FLAGS_loden_threads == 0 ? AvailableCores() : FLAGS_loden_threads));
  return *pool;
}

}  // namespace loden

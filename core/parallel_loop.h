#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <vector>

#include "loden/core/function_ref.h"

namespace loden::internal {

// One run of ParallelFor. Each thread starts on a share of its own, so that it meets the same data
// in every loop, and then helps with the others. Threads that come late find nothing and touch
// nothing of the caller's.
class ParallelLoop {
 public:
  ParallelLoop(int64_t count, int threads, FunctionRef<void(int64_t)> body);

  void Help() { Work(next_helper_++); }
  // The caller's part: works, waits for the helpers that began, and rethrows.
  void Lead();

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void Work(size_t first_share);
  void Run(int64_t index) noexcept;

  FunctionRef<void(int64_t)> body_;
  std::vector<Share> shares_;
  std::atomic<size_t> next_helper_ = 1;
  std::atomic<int64_t> unfinished_;

  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  int64_t failed_index_ = 0;
};

}  // namespace loden::internal

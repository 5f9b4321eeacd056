#include "loden/core/parallel_loop.h"

#include <algorithm>
#include <utility>

#include "loden/core/arithmetic.h"
#include "loden/core/backoff.h"

namespace loden::internal {

ParallelLoop::ParallelLoop(int64_t count, int threads, FunctionRef<void(int64_t)> body)
    : body_(body), shares_(threads), unfinished_(count) {
  const int64_t share_size = CeilDiv(count, threads);
  int64_t begin = 0;
  for (Share& share : shares_) {
    share.next.store(begin, std::memory_order_relaxed);
    share.end = begin = std::min(count, begin + share_size);
  }
}

void ParallelLoop::Lead() {
  Work(0);
  for (Backoff backoff; unfinished_.load(std::memory_order_acquire) > 0;) backoff.Pause();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ParallelLoop::Work(size_t first_share) {
  int64_t finished = 0;
  for (size_t turn = 0; turn < shares_.size(); ++turn) {
    Share& share = shares_[(first_share + turn) % shares_.size()];
    for (int64_t index = share.next++; index < share.end; index = share.next++, ++finished) {
      Run(index);
    }
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ParallelLoop::Run(int64_t index) noexcept {
  try {
    body_(index);
  } catch (...) {
    const std::lock_guard lock(failure_mutex_);
    if (failure_ && failed_index_ < index) return;
    failure_ = std::current_exception();
    failed_index_ = index;
  }
}

}  // namespace loden::internal

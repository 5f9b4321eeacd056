#include "loden/framework/eigen/evaluate.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>

#include "loden/framework/eigen/scratch.h"

namespace loden::internal {
namespace {

// Eigen schedules a task, which spawns the rest, and then blocks. Passed straight to a ThreadPool,
// that would idle the caller, and hang if the pool were busy. So the first task and all that it
// spawns are done, by the caller and whichever threads join it, before Schedule returns.
class EigenThreads final : public Eigen::ThreadPoolInterface {
 public:
  explicit EigenThreads(ThreadPool& pool) : pool_(pool) {}

  int NumThreads() const override { return pool_.size(); }
  int CurrentThreadId() const override { return -1; }

  void Schedule(std::function<void()> task) override {
    {
      const std::lock_guard lock(mutex_);
      waiting_.push_back(std::move(task));
      if (unfinished_++ > 0) return changed_.notify_one();
    }
    pool_.ParallelFor(pool_.size(), [this](int64_t /*worker*/) { Work(); });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  void Work() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return !waiting_.empty() || unfinished_ == 0; });
      if (waiting_.empty()) return;
      const std::function<void()> task = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      const std::exception_ptr failure = Run(task);
      lock.lock();
      if (!failure_) failure_ = failure;
      if (--unfinished_ == 0) changed_.notify_all();
    }
  }

  static std::exception_ptr Run(const std::function<void()>& task) noexcept {
    try {
      task();
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  ThreadPool& pool_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> waiting_;
  int64_t unfinished_ = 0;
  std::exception_ptr failure_;
};

class EigenAllocator final : public Eigen::Allocator {
 public:
  explicit EigenAllocator(const Context& ctx) : scratch_(ctx) {}

  void* allocate(size_t bytes) const override { return scratch_.Allocate(bytes); }
  void deallocate(void* data) const override { scratch_.Free(data); }

 private:
  mutable EigenScratch scratch_;
};

}  // namespace

void WithEigenThreads(const Context& ctx, FunctionRef<void(const Eigen::ThreadPoolDevice&)> body) {
  EigenThreads threads(ctx.thread_pool());
  EigenAllocator allocator(ctx);
  body(Eigen::ThreadPoolDevice(&threads, threads.NumThreads(), &allocator));
}

}  // namespace loden::internal

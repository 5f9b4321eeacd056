#include <Eigen/ThreadPool>
#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "loden/core/backoff.h"
#include "loden/core/error.h"
#include "loden/core/fork.h"
#include "loden/core/parallel_loop.h"
#include "loden/core/thread_pool.h"

namespace loden {
namespace {

using internal::ParallelLoop;

// The threads of one process. Waking one costs more than a small kernel takes, and kernels come in
// runs, so a helper watches for the next loop for a moment before it goes back to Eigen.
class Crew {
 public:
  explicit Crew(int helpers) : pool_(helpers, /*allow_spinning=*/false) {}

  void Schedule(std::function<void()> task) { pool_.Schedule(std::move(task)); }

  void Post(const std::shared_ptr<ParallelLoop>& loop, int helpers) {
    int missing = 0;
    {
      const std::lock_guard lock(mutex_);
      latest_ = loop;
      posts_.store(posts_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
      missing = std::max(0, helpers - on_duty_);
      on_duty_ += missing;
    }
    for (; missing > 0; --missing) pool_.Schedule([this] { Serve(); });
  }

 private:
  static constexpr std::chrono::microseconds kWatch{200};

  void Serve() {
    for (uint64_t seen = 0; const auto loop = TakeNewer(seen); Watch(seen)) loop->Help();
  }

  // Goes off duty, and returns null, if nothing has been posted since `seen`.
  std::shared_ptr<ParallelLoop> TakeNewer(uint64_t& seen) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(seen, posts_.load()) != posts_) return latest_;
    --on_duty_;
    return nullptr;
  }

  void Watch(uint64_t seen) const {
    const auto until = std::chrono::steady_clock::now() + kWatch;
    for (int polls = 1; posts_.load(std::memory_order_relaxed) == seen; ++polls) {
      CpuRelax();
      if (polls % 256 != 0) continue;
      if (std::chrono::steady_clock::now() >= until) return;
      std::this_thread::yield();  // On a busy machine, the caller may be waiting for this core.
    }
  }

  ForkSafeMutex mutex_;
  std::shared_ptr<ParallelLoop> latest_;
  std::atomic<uint64_t> posts_ = 0;
  int on_duty_ = 0;
  Eigen::ThreadPool pool_;  // Last, so that its threads are joined first.
};

class EigenThreadPool final : public ThreadPool {
 public:
  explicit EigenThreadPool(int size) : size_(size) {}
  ~EigenThreadPool() override { AbandonInheritedCrew(); }

  int size() const override { return size_; }

  void Schedule(std::function<void()> task) override {
    if (size_ == 1) return task();
    crew().Schedule(std::move(task));
  }

  void ParallelFor(int64_t count, FunctionRef<void(int64_t)> body) override {
    const int threads = static_cast<int>(std::min<int64_t>(count, size_));
    if (threads <= 1) return ThreadPool::ParallelFor(count, body);
    const auto loop = std::make_shared<ParallelLoop>(count, threads, body);
    crew().Post(loop, threads - 1);
    loop->Lead();
  }

 private:
  Crew& crew() {
    const std::lock_guard lock(mutex_);
    AbandonInheritedCrew();
    if (crew_ == nullptr) crew_ = std::make_unique<Crew>(size_ - 1);
    return *crew_;
  }

  // A parent's threads do not exist here, and cannot be joined.
  void AbandonInheritedCrew() {
    if (std::exchange(generation_, ForkGeneration()) != ForkGeneration())
      abandoned_ = crew_.release();
  }

  const int size_;
  ForkSafeMutex mutex_;
  uint32_t generation_ = ForkGeneration();
  std::unique_ptr<Crew> crew_;
  Crew* abandoned_ = nullptr;  // Kept reachable for leak checkers.
};

}  // namespace

std::shared_ptr<ThreadPool> MakeThreadPool(int size) {
  constexpr int kMaxSize = 1024;
  LODEN_REQUIRE(size >= 1 && size <= kMaxSize, kInvalidArgument, "a thread pool has 1 to ",
                kMaxSize, " threads, not ", size);
  return std::make_shared<EigenThreadPool>(size);
}

}  // namespace loden

#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <initializer_list>
#include <random>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "loden/core/backend.h"
#include "loden/core/janitor.h"
#include "loden/core/observer.h"
#include "loden/core/sim/sim.h"
#include "loden/core/stream.h"

// What the tests of the layers below Context share.

namespace loden::test {

#ifdef __SANITIZE_THREAD__
inline constexpr bool kUnderTsan = true;
#else
inline constexpr bool kUnderTsan = false;
#endif

inline constexpr size_t kKiB = size_t{1} << 10;
inline constexpr size_t kMiB = size_t{1} << 20;

inline Place Sim(int device = 0) { return {"sim", device}; }

// Queues `body` as a kernel that makes those accesses.
inline void Launch(
    const Stream& stream, std::string_view name, std::initializer_list<MemoryAccess> accesses,
    std::function<void()> body = [] {}) {
  if (Observer* observer = stream.place().backend().observer()) {
    observer->OnLaunch(stream.native(), name, accesses);
  }
  stream.Enqueue(std::move(body));
}

// What sim has done since it was made. It first lets earlier clean-ups finish.
class Meter {
 public:
  Meter() {
    FinishFencedTasks();
    start_ = sim::ReadCounters();
  }

  sim::Counters Read() const { return sim::ReadCounters() - start_; }

 private:
  sim::Counters start_;
};

// Gives the same numbers with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  size_t Below(size_t limit) { return engine_() % limit; }
  bool OneIn(size_t odds) { return Below(odds) == 0; }
  auto& Pick(auto& items) { return items[Below(std::size(items))]; }

 private:
  std::mt19937_64 engine_;
};

// Waits for another thread's effect. The deadline is there only to turn a hang into a failure.
inline bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(40);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

// Calls `body(i)` on `count` new threads, and joins them.
inline void OnThreads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back(body, index);
}

// Runs `body`, whose expectations count, in a child of fork().
inline void InChildProcess(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(40);
    EXPECT_NO_THROW(body());
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0) << "the child failed";
}

}  // namespace loden::test

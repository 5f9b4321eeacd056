#pragma once

// What keeps the library usable in a child of fork(), where only the forking thread lives on.

#include <atomic>
#include <cstdint>

namespace loden {

// Zero in the first process, and one more in each child than in its parent.
uint32_t ForkGeneration();

// This process's T, made on first use and never destroyed. A child abandons its parent's.
// T's constructor must have no side effects: threads that race may each make one.
template <typename T>
T& PerProcess() {
  struct Instance {
    uint32_t generation = ForkGeneration();
    Instance* abandoned = nullptr;  // Kept reachable for leak checkers.
    T value;
  };
  static std::atomic<Instance*> current{nullptr};
  Instance* seen = current.load(std::memory_order_acquire);
  if (seen != nullptr && seen->generation == ForkGeneration()) [[likely]]
    return seen->value;
  auto* fresh = new Instance;
  fresh->abandoned = seen;
  if (current.compare_exchange_strong(seen, fresh)) return fresh->value;
  delete fresh;
  return seen->value;
}

// A lock for short sections. fork() waits until all of them are free, so a child finds what they
// guard whole. Locking costs one atomic operation and unlocking none; waiters spin, then sleep.
class ForkSafeMutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;

  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void lock() {
    if (!try_lock()) [[unlikely]]
      LockContended();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  void LockContended();

  std::atomic<bool> held_ = false;
};

}  // namespace loden

#include "loden/core/fork.h"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "loden/core/backoff.h"

namespace loden {
namespace {

constinit std::atomic<uint32_t> generation = 0;

constinit std::mutex mutexes_lock;

std::unordered_set<ForkSafeMutex*>& Mutexes() {
  static auto* mutexes = new std::unordered_set<ForkSafeMutex*>;
  return *mutexes;
}

// Takes all or none, because other threads may nest the locks in any order.
void LockAll() {
  for (Backoff backoff;; backoff.Pause()) {
    mutexes_lock.lock();
    const auto busy = std::ranges::find_if_not(Mutexes(), &ForkSafeMutex::try_lock);
    if (busy == Mutexes().end()) return;
    std::ranges::for_each(Mutexes().begin(), busy, &ForkSafeMutex::unlock);
    mutexes_lock.unlock();
  }
}

void UnlockAll() {
  std::ranges::for_each(Mutexes(), &ForkSafeMutex::unlock);
  mutexes_lock.unlock();
}

void StartChild() {
  ++generation;
  UnlockAll();
}

[[maybe_unused]] const int kInstalled = pthread_atfork(&LockAll, &UnlockAll, &StartChild);

}  // namespace

uint32_t ForkGeneration() { return generation.load(std::memory_order_relaxed); }

ForkSafeMutex::ForkSafeMutex() {
  const std::lock_guard lock(mutexes_lock);
  Mutexes().insert(this);
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::lock_guard lock(mutexes_lock);
  Mutexes().erase(this);
}

void ForkSafeMutex::LockContended() {
  for (Backoff backoff; held_.load(std::memory_order_relaxed) || !try_lock();) backoff.Pause();
}

}  // namespace loden

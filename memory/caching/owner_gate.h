#pragma once

#include <atomic>

namespace loden::internal {

// Lets one thread, the owner, in and out of its data with no atomic instruction, and lets others
// shut it out now and then. They pay for both sides, with a barrier on every running thread.
//
// To shut owners out: Close each gate, call Barrier once, and AwaitOwner on each.
class OwnerGate {
 public:
  // Where the kernel has no such barrier, gates must stay closed.
  static bool Supported();
  static void Barrier();

  bool Enter() {
    inside_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (open_.load(std::memory_order_acquire)) [[likely]]
      return true;
    Leave();
    return false;
  }
  void Leave() { inside_.store(false, std::memory_order_release); }

  bool open() const { return open_.load(std::memory_order_relaxed); }
  void Open() { open_.store(true, std::memory_order_release); }
  void Close() { open_.store(false); }
  bool OwnerIsInside() const { return inside_.load(std::memory_order_acquire); }
  void AwaitOwner() const;

 private:
  std::atomic<bool> inside_ = false;
  std::atomic<bool> open_ = false;
};

}  // namespace loden::internal

#pragma once

#include <chrono>
#include <thread>

namespace loden {

// Tells the processor that this thread is polling.
inline void CpuRelax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Paces a polling loop: it spins at first, then yields, then sleeps.
class Backoff {
 public:
  void Pause() {
    if (rounds_ < kSpins) {
      CpuRelax();
    } else if (rounds_ < kSpins + kYields) {
      std::this_thread::yield();
    } else {
      return std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
    ++rounds_;
  }

 private:
  static constexpr int kSpins = 256;
  static constexpr int kYields = 1024;

  int rounds_ = 0;
};

}  // namespace loden

#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace loden::internal {

// What a thread has allocated and freed since its heap last asked. Only that thread writes it.
class Tally {
 public:
  struct Totals {
    void Append(const Totals& later) {
      peak_bytes = std::max(peak_bytes, bytes + later.peak_bytes);
      bytes += later.bytes;
      allocations += later.allocations;
      frees += later.frees;
    }

    int64_t bytes = 0;
    int64_t peak_bytes = 0;
    int64_t allocations = 0;
    int64_t frees = 0;
  };

  void Allocated(size_t bytes) {
    const int64_t total = Add(bytes_, static_cast<int64_t>(bytes));
    if (total > Get(peak_bytes_)) [[unlikely]]
      peak_bytes_.store(total, std::memory_order_relaxed);
    Add(allocations_, 1);
  }
  void Freed(size_t bytes) {
    Add(bytes_, -static_cast<int64_t>(bytes));
    Add(frees_, 1);
  }

  Totals Read() const { return {Get(bytes_), Get(peak_bytes_), Get(allocations_), Get(frees_)}; }
  void Clear() {
    bytes_.store(0, std::memory_order_relaxed);
    peak_bytes_.store(0, std::memory_order_relaxed);
    allocations_.store(0, std::memory_order_relaxed);
    frees_.store(0, std::memory_order_relaxed);
  }

 private:
  static int64_t Get(const std::atomic<int64_t>& counter) {
    return counter.load(std::memory_order_relaxed);
  }
  static int64_t Add(std::atomic<int64_t>& counter, int64_t amount) {
    const int64_t sum = Get(counter) + amount;
    counter.store(sum, std::memory_order_relaxed);
    return sum;
  }

  std::atomic<int64_t> bytes_ = 0;
  std::atomic<int64_t> peak_bytes_ = 0;
  std::atomic<int64_t> allocations_ = 0;
  std::atomic<int64_t> frees_ = 0;
};

}  // namespace loden::internal

#pragma once

#include <atomic>
#include <cstddef>
#include <limits>

#include "loden/memory/allocator.h"

namespace loden::internal {

// Exact totals and an exact peak for any number of threads.
class UsageCounter {
 public:
  // Counts nothing, and returns false, if the total would pass `limit`.
  bool TryAdd(size_t bytes, size_t limit = std::numeric_limits<size_t>::max()) {
    size_t before = bytes_;
    do {
      if (bytes > limit - before) return false;
    } while (!bytes_.compare_exchange_weak(before, before + bytes));
    size_t peak = peak_;
    while (peak < before + bytes && !peak_.compare_exchange_weak(peak, before + bytes)) {
    }
    ++allocations_;
    return true;
  }

  void Remove(size_t bytes) {
    bytes_ -= bytes;
    ++frees_;
  }

  // As of an allocator that holds nothing spare.
  AllocatorStats Stats() const {
    const uint64_t frees = frees_;
    const uint64_t allocations = allocations_;
    const size_t bytes = bytes_;
    const size_t peak = std::max<size_t>(bytes, peak_);
    return {bytes, bytes, peak, peak, allocations, allocations - frees};
  }

  // As of an allocator whose memory is reserved by another.
  AllocatorStats StatsOver(const AllocatorStats& below) const {
    AllocatorStats stats = Stats();
    stats.reserved_bytes = below.reserved_bytes;
    stats.peak_reserved_bytes = below.peak_reserved_bytes;
    return stats;
  }

 private:
  std::atomic<size_t> bytes_ = 0;
  std::atomic<size_t> peak_ = 0;
  std::atomic<uint64_t> allocations_ = 0;
  std::atomic<uint64_t> frees_ = 0;
};

}  // namespace loden::internal

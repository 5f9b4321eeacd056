#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "loden/memory/allocator.h"

namespace loden {

namespace internal {
class Heap;
}  // namespace internal

struct CachingOptions {
  // Spare memory above this goes back to the upstream once it has lain unused for two or three
  // `idle_period`s. Unset, it is 64 MiB for host and pinned memory, and no limit for a device's.
  std::optional<size_t> max_idle_bytes = {};
  std::chrono::milliseconds idle_period{2000};
};

// Keeps freed memory for reuse: the default allocator for host, pinned and device memory alike.
//
// Each thread has a cache that needs no lock, for blocks of up to 1 MiB and the last four larger
// ones. Behind those is one heap, with best fit, splitting and merging, which takes back what
// threads hold before it grows much past the program's peak. A freed block serves the stream that
// used it at once and the others when that stream has got past it, so reuse never makes one stream
// wait for another. Only when the upstream is out of memory does it wait, give back all that it
// holds, and try once more.
//
// The peak of allocated bytes is exact while one thread allocates and frees, and otherwise within
// what the threads' caches can hold: kThreadCacheBytes and four large blocks each. A LimitAllocator
// above gives an exact one. The other statistics are exact whenever no call is in progress.
class CachingAllocator final : public AllocatorWrapper {
 public:
  static constexpr size_t kThreadCacheBytes = size_t{64} << 20;

  explicit CachingAllocator(const std::shared_ptr<Allocator>& upstream,
                            const CachingOptions& options = {});
  ~CachingAllocator() override;

  AllocatorStats Stats() const override;
  // Empties every thread's cache too.
  void Release() override;

 private:
  std::shared_ptr<Allocation> DoAllocate(size_t bytes, size_t alignment,
                                         const Stream& stream) override;
  std::shared_ptr<Allocation> AllocateFromHeap(size_t bytes, size_t alignment,
                                               const Stream& stream);

  std::shared_ptr<internal::Heap> heap_;
  size_t granule_;
  size_t max_plain_alignment_;  // Zero if a tool watches the memory.
};

}  // namespace loden

#include "loden/memory/allocators/retry_allocator.h"

#include <algorithm>
#include <optional>
#include <thread>
#include <utility>

namespace loden {

RetryAllocator::RetryAllocator(std::shared_ptr<Allocator> upstream, RetryOptions options)
    : AllocatorWrapper(std::move(upstream)), options_(std::move(options)) {}

// It polls, so that a request that succeeds pays nothing, and so that it also sees memory that was
// freed through another allocator or by another process.
std::shared_ptr<Allocation> RetryAllocator::DoAllocate(size_t bytes, size_t alignment,
                                                       const Stream& stream) {
  using std::chrono::microseconds, std::chrono::milliseconds, std::chrono::steady_clock;
  std::optional<steady_clock::time_point> first_refusal;
  for (microseconds pause{100};;) {
    try {
      return upstream()->Allocate(bytes, alignment, stream);
    } catch (const OutOfMemory& refusal) {
      if (!first_refusal) first_refusal = steady_clock::now();
      if (options_.on_out_of_memory && options_.on_out_of_memory(bytes, refusal)) continue;
      if (duration_cast<milliseconds>(steady_clock::now() - *first_refusal) >= options_.deadline)
        throw;
    }
    std::this_thread::sleep_for(pause);
    pause = std::min<microseconds>(2 * pause, milliseconds(10));
  }
}

}  // namespace loden

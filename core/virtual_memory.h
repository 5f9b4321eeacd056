#pragma once

#include <cstddef>

namespace loden {

// Reserved addresses, with memory behind only the pages that are committed.
// Not thread-safe. Its pages are decommitted before it is destroyed.
class VirtualRange {
 public:
  // Addresses, offsets and sizes are multiples of this: a huge page, on hosts and GPUs alike.
  static constexpr size_t kPageBytes = size_t{2} << 20;

  virtual ~VirtualRange() = default;

  virtual std::byte* data() const = 0;
  // Returns false, and commits nothing, when memory has run out.
  virtual bool Commit(size_t offset, size_t bytes) = 0;
  // Called only when no queued work uses the pages.
  virtual void Decommit(size_t offset, size_t bytes) noexcept = 0;
};

}  // namespace loden

#pragma once

#include <cstddef>
#include <memory>

#include "loden/core/virtual_memory.h"
#include "loden/memory/allocation.h"
#include "loden/memory/caching/bitmap.h"
#include "loden/memory/caching/block.h"
#include "loden/memory/reuse_monitor.h"

namespace loden::internal {

// Consecutive addresses that a heap divides into blocks. Either one allocation from the upstream,
// or a large reserved range that is backed page by page. Not thread-safe.
class Segment {
 public:
  static constexpr size_t kPageBytes = VirtualRange::kPageBytes;

  Segment(std::shared_ptr<Allocation> allocation, const ReuseMonitor& monitor);
  Segment(std::unique_ptr<VirtualRange> range, size_t bytes, const ReuseMonitor& monitor);
  // Gives the memory back. No stream may be using it.
  ~Segment();
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  std::byte* data() const { return data_; }
  std::byte* end() const { return data_ + size_; }
  bool paged() const { return range_ != nullptr; }
  size_t backed_bytes() const { return backed_bytes_; }

  // Whether there is memory behind all of a block, and how much Back would add.
  bool IsBacked(const std::byte* data, size_t bytes) const {
    return data + bytes <= backed_up_to_ || MissingBytes(data, bytes) == 0;
  }
  size_t MissingBytes(const std::byte* data, size_t bytes) const;

  // Returns false if memory ran out on the way.
  bool Back(const Block& block);
  // Gives back whole pages of an idle block, from its top, until `wanted` bytes have gone.
  void Unback(const Block& block, size_t wanted);

  // The block with the highest address. Above it, a paged segment is untouched.
  Block* top = nullptr;

 private:
  // Calls `visit(offset, bytes)` for each run of pages in [first, last) that is or is not backed.
  template <typename Visit>
  void ForEachRun(size_t first, size_t last, bool backed, const Visit& visit) const;
  void Decommit(size_t offset, size_t bytes);

  std::shared_ptr<Allocation> allocation_;
  std::unique_ptr<VirtualRange> range_;
  std::byte* data_;
  size_t size_;
  ReuseMonitor monitor_;
  Bitmap backed_pages_;
  size_t backed_bytes_;
  const std::byte* backed_up_to_;  // No page below this is missing.
};

}  // namespace loden::internal

#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "loden/core/stream.h"
#include "loden/core/virtual_memory.h"
#include "loden/memory/allocation.h"
#include "loden/memory/memory_space.h"

namespace loden {

// A cache line, and the widest vector.
inline constexpr size_t kDefaultAlignment = 64;
// Larger requests are refused, so that no allocator's rounding can overflow.
inline constexpr size_t kMaxAllocationBytes = size_t{1} << 62;
inline constexpr size_t kMaxAlignment = size_t{1} << 30;

struct AllocatorStats {
  size_t allocated_bytes = 0;  // As requested, by allocations that are alive.
  size_t reserved_bytes = 0;   // Held from the source below, whether in use or cached.
  size_t peak_allocated_bytes = 0;
  size_t peak_reserved_bytes = 0;
  uint64_t allocations = 0;  // Ever made.
  uint64_t live_allocations = 0;
};

// A source of memory in one space. Allocators wrap one another, and are held by std::shared_ptr.
// All are thread-safe, and may be destroyed while their allocations live on.
class Allocator {
 public:
  explicit Allocator(MemorySpace space) : space_(space) {}
  virtual ~Allocator() = default;
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;

  Place place() const { return space_.place(); }
  MemorySpace space() const { return space_; }

  // Uninitialised memory that is ready for use on `stream`, and through Allocation's ordering on
  // any other. `alignment` is a power of two. Zero bytes are fine. Throws OutOfMemory.
  std::shared_ptr<Allocation> Allocate(size_t bytes, size_t alignment = kDefaultAlignment,
                                       const Stream& stream = {}) {
    if (bytes > kMaxAllocationBytes || (alignment & (alignment - 1)) != 0 ||
        alignment - 1 >= kMaxAlignment) [[unlikely]] {
      ThrowBadRequest(bytes, alignment);
    }
    return DoAllocate(bytes, alignment, stream);
  }

  virtual AllocatorStats Stats() const = 0;

  // Gives back all the spare memory that this allocator, and those below it, hold. It waits for
  // the streams that are still using any.
  virtual void Release() = 0;

  // Optional, for a cache above: addresses that it can back with this memory page by page.
  virtual std::unique_ptr<VirtualRange> ReserveAddresses(size_t /*bytes*/) { return nullptr; }

 protected:
  virtual std::shared_ptr<Allocation> DoAllocate(size_t bytes, size_t alignment,
                                                 const Stream& stream) = 0;

  [[noreturn]] void ThrowOutOfMemory(size_t bytes, std::string_view detail = {}) const;

 private:
  [[noreturn]] static void ThrowBadRequest(size_t bytes, size_t alignment);

  MemorySpace space_;
};

// A base for an allocator that adds one thing to another and leaves the rest to it.
class AllocatorWrapper : public Allocator {
 public:
  explicit AllocatorWrapper(std::shared_ptr<Allocator> upstream);

  AllocatorStats Stats() const override { return upstream_->Stats(); }
  void Release() override { upstream_->Release(); }

 protected:
  const std::shared_ptr<Allocator>& upstream() const { return upstream_; }

 private:
  std::shared_ptr<Allocator> upstream_;
};

// "512 B", "1.5 MiB".
std::string FormatBytes(size_t bytes);

}  // namespace loden

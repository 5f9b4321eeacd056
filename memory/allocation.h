#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>

#include "loden/core/stream.h"
#include "loden/memory/access_log.h"
#include "loden/memory/memory_space.h"

namespace loden {

// A block of memory, always held by std::shared_ptr. It stays valid whatever happens to its
// allocator, and is not reused or freed while a stream may still touch it.
//
// Ordering is automatic: Read and Write say who is about to use the bytes, and insert whatever wait
// that needs. Work that stays on one stream pays no event and no lock. Any number of threads and
// streams may Read at once; a thread that Writes must be the only one using the Allocation.
class Allocation {
 public:
  // Runs when the last reference goes. Streams in `log()` may still be using the bytes.
  using Releaser = void (*)(Allocation& allocation) noexcept;

  // For allocators. The block is ready for use on `stream`; `owner` is for the releaser.
  Allocation(void* data, size_t size, MemorySpace space, StreamId stream, Releaser release,
             void* owner = nullptr)
      : data_(data),
        size_(size),
        space_(space),
        log_(stream == StreamId::kHost && !space.place().is_cpu() ? AccessLog::kNobody : stream),
        release_(release),
        owner_(owner) {}
  ~Allocation() { release_(*this); }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  size_t size() const { return size_; }
  Place place() const { return space_.place(); }
  MemorySpace space() const { return space_; }
  // How many times write access has been taken.
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }

  // The address, for work that is queued on `stream` next. For the host's stream these block until
  // the bytes are safe to touch, and throw if they are on a device or their producer failed.
  const void* Read(const Stream& stream) const {
    if (!log_.Covers(stream.id(), Access::kRead)) [[unlikely]]
      Order(stream, Access::kRead);
    return data_;
  }
  void* Write(const Stream& stream) {
    if (!log_.Covers(stream.id(), Access::kWrite)) [[unlikely]]
      Order(stream, Access::kWrite);
    version_.store(version() + 1, std::memory_order_relaxed);
    return data_;
  }

  // The address with no ordering and no protection from reuse: both are then up to the caller.
  void* UnorderedData() const { return data_; }

  AccessLog& log() { return log_; }
  void* owner() const { return owner_; }

 private:
  void Order(const Stream& stream, Access access) const;

  void* data_;
  size_t size_;
  MemorySpace space_;
  std::atomic<uint64_t> version_ = 0;
  mutable AccessLog log_;
  Releaser release_;
  void* owner_;
};

// Wraps foreign memory, whose contents `producer` may still be writing. `deleter`, if there is one,
// runs after Loden's last use of the bytes, perhaps on another thread, and must not throw. If this
// call throws, the memory is still the caller's.
std::shared_ptr<Allocation> WrapMemory(void* data, size_t size, MemorySpace space,
                                       const Stream& producer, std::function<void()> deleter);

// For allocators that wrap another: an Allocation of `size` bytes at `offset` in `inner`, which
// takes over its ordering. When it is dropped, `on_release` gets `inner` back and must not throw.
std::shared_ptr<Allocation> Rewrap(std::shared_ptr<Allocation> inner, size_t offset, size_t size,
                                   std::function<void(std::shared_ptr<Allocation>)> on_release);

// Runs `task` once no stream is using the allocation's bytes. If that cannot be known, because
// their device is lost or belongs to a parent process, it never runs.
void AfterLastUse(Allocation& allocation, std::function<void()> task) noexcept;

}  // namespace loden

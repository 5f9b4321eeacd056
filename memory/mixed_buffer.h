#pragma once

#include <cstddef>
#include <utility>

#include "loden/memory/allocator.h"
#include "loden/memory/replicas_hold.h"

namespace loden::internal {

// MixedVector in bytes: copy-on-write over Replicas, and the pointers that let the common host
// operations run inline. Sizes and offsets are in bytes, and are checked by the caller.
class MixedBuffer {
 public:
  MixedBuffer() = default;
  MixedBuffer(const MixedBuffer& other);
  MixedBuffer(MixedBuffer&& other) noexcept { swap(other); }
  // Not one noexcept operator by value: GCC would take an owner's copy assignment not to throw.
  MixedBuffer& operator=(const MixedBuffer& other) { return *this = MixedBuffer(other); }
  MixedBuffer& operator=(MixedBuffer&& other) noexcept {
    MixedBuffer(std::move(other)).swap(*this);
    return *this;
  }
  ~MixedBuffer() = default;
  void swap(MixedBuffer& other) noexcept;

  size_t size() const { return end_ - begin_; }
  size_t capacity() const { return capacity_; }
  bool IsCurrent(Place place) const;
  bool Holds(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(begin_) < size();
  }

  const std::byte* HostRead() const { return readable_ != nullptr ? readable_ : Fetch(); }
  // The same for one of many reads in a loop. It may be skipped if the result is not used.
  const std::byte* HostReadInLoop() const {
    return readable_ != nullptr ? readable_ : FetchIfUsed();
  }

  // For bytes that are then changed, or for `bytes` more at the end.
  std::byte* HostWrite(size_t offset, size_t bytes) {
    return plain_ ? begin_ + offset : HostWriteSlowly(offset, bytes);
  }
  std::byte* Append(size_t bytes) {
    if (reinterpret_cast<uintptr_t>(end_) + bytes > reinterpret_cast<uintptr_t>(append_limit_))
        [[unlikely]]
      return Splice(size(), 0, bytes);
    end_ += bytes;
    return end_ - bytes;
  }
  void Truncate(size_t bytes) {
    if (!plain_) return TruncateSlowly(bytes);
    end_ = begin_ + bytes;
  }

  // Replaces `removed` bytes at `offset` with `inserted` uninitialised ones, and returns those.
  std::byte* Splice(size_t offset, size_t removed, size_t inserted);
  void SetCapacity(size_t bytes);
  // After HostWrite or Splice. If the buffer is still shared, the span is empty and needs no hold.
  ReplicasHold OpenSpan() { return plain_ || !IsShared() ? replicas_.ForSpan() : ReplicasHold(); }
  void Prefetch(const Stream& stream) const;

  // With the host's stream these are host accesses.
  const std::byte* ReadOn(const Stream& stream, Allocator& allocator) const;
  std::byte* WriteOn(const Stream& stream, Allocator& allocator);
  std::byte* OverwriteOn(const Stream& stream, Allocator& allocator, size_t bytes);

 private:
  const std::byte* Fetch() const;
  // Calling it pure lets GCC lift it out of a loop of reads, which can then be vectorised. Clang
  // would also take that to mean that it cannot throw.
#ifndef __clang__
  [[gnu::pure]]
#endif
  const std::byte* FetchIfUsed() const;
  std::byte* HostWriteSlowly(size_t offset, size_t bytes);
  void TruncateSlowly(size_t bytes);

  bool IsShared() const { return replicas_.HasOtherVectors(); }
  size_t CapacityFor(size_t bytes) const;
  void RequireNoSpan(const char* action) const;
  void Bind(size_t size, size_t capacity);
  void PrepareHostWrite(size_t kept, size_t capacity);

  std::byte* begin_ = nullptr;
  std::byte* end_ = nullptr;
  // `begin_`, if the host's copy was current at the last change. Reads never set it, so that
  // concurrent ones need no atomic operation.
  const std::byte* readable_ = nullptr;
  // These two are off whenever a write needs more than a store. Const methods may switch them off,
  // atomically; only non-const methods act on them.
  mutable std::byte* append_limit_ = nullptr;
  mutable bool plain_ = false;
  size_t capacity_ = 0;
  ReplicasHold replicas_;
};

}  // namespace loden::internal

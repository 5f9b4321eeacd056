#include "loden/memory/mixed_buffer.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "loden/core/capture.h"
#include "loden/core/error.h"
#include "loden/memory/copy.h"
#include "loden/memory/default_allocator.h"
#include "loden/memory/recording.h"
#include "loden/memory/replicas.h"

namespace loden::internal {
namespace {

// Writes only if it must, so that repeated reads share their cache line.
template <typename T>
void SwitchOff(T& flag) {
  const std::atomic_ref<T> shared(flag);
  if (shared.load(std::memory_order_relaxed)) shared.store({}, std::memory_order_relaxed);
}

}  // namespace

MixedBuffer::MixedBuffer(const MixedBuffer& other) {
  other.RequireNoSpan("be copied");
  if (other.size() == 0) return;
  SwitchOff(other.append_limit_);
  SwitchOff(other.plain_);
  replicas_ = other.replicas_.ForVector();
  Bind(other.size(), other.size());
  readable_ = other.readable_;
}

void MixedBuffer::swap(MixedBuffer& other) noexcept {
  std::swap(begin_, other.begin_);
  std::swap(end_, other.end_);
  std::swap(readable_, other.readable_);
  std::swap(append_limit_, other.append_limit_);
  std::swap(plain_, other.plain_);
  std::swap(capacity_, other.capacity_);
  replicas_.swap(other.replicas_);
}

// Small buffers grow faster, since a step costs more than their spare bytes do.
size_t MixedBuffer::CapacityFor(size_t bytes) const {
  constexpr size_t kSmall = 4096;
  if (bytes <= capacity_) return capacity_;
  return std::max(
      {bytes, 2 * size(), std::min(kSmall, 16 * std::max(size(), kDefaultAlignment / 2))});
}

bool MixedBuffer::IsCurrent(Place place) const {
  return size() == 0 || replicas_->IsCurrent(place, size());
}

void MixedBuffer::RequireNoSpan(const char* action) const {
  LODEN_REQUIRE(!replicas_.HasSpans(), kFailedPrecondition, "a MixedVector cannot ", action,
                " while a write span of it is open");
}

// Points at the host's copy, with the fast paths off.
void MixedBuffer::Bind(size_t size, size_t capacity) {
  begin_ = replicas_->host_data();
  end_ = begin_ + size;
  capacity_ = capacity;
  readable_ = append_limit_ = nullptr;
  plain_ = false;
}

const std::byte* MixedBuffer::Fetch() const {
  return size() == 0 ? begin_ : replicas_->ReadOnHost(size());
}

const std::byte* MixedBuffer::FetchIfUsed() const { return Fetch(); }

// Leaves this vector the only owner of a host copy with room for `capacity` bytes, whose first
// `kept` are current. If it throws, the vector's contents are as they were.
void MixedBuffer::PrepareHostWrite(size_t kept, size_t capacity) {
  if (kept > 0) replicas_->ReadOnHost(size());
  if (!replicas_ || IsShared()) {
    ReplicasHold own = ReplicasHold::Make(capacity);
    if (kept > 0) std::memcpy(own->host_data(), begin_, kept);
    replicas_.swap(own);
    Bind(size(), capacity);
  } else if (capacity != capacity_) {
    RequireNoSpan("reallocate");
    replicas_->MoveHost(kept, capacity);
    Bind(size(), capacity);
  }
  replicas_->ClaimHost();
  readable_ = begin_;
  append_limit_ = begin_ + capacity_;
  plain_ = !replicas_->has_mirrors();
}

std::byte* MixedBuffer::HostWriteSlowly(size_t offset, size_t bytes) {
  if (bytes == 0) return begin_ + offset;
  if (append_limit_ == nullptr) PrepareHostWrite(size(), capacity_);
  replicas_->MarkChanged(offset, offset + bytes);
  return begin_ + offset;
}

void MixedBuffer::TruncateSlowly(size_t bytes) {
  if (bytes == size()) return;
  if (bytes == 0 || IsShared()) PrepareHostWrite(bytes, capacity_);
  replicas_->Truncate(bytes);
  end_ = begin_ + bytes;
}

std::byte* MixedBuffer::Splice(size_t offset, size_t removed, size_t inserted) {
  const size_t tail = size() - offset - removed;
  if (inserted == 0 && (tail == 0 || removed == 0)) {
    Truncate(offset + tail);
    return begin_ + offset;
  }
  const size_t new_size = offset + inserted + tail;
  PrepareHostWrite(tail > 0 ? size() : offset, CapacityFor(new_size));
  std::memmove(begin_ + offset + inserted, begin_ + offset + removed, tail);
  replicas_->Truncate(offset);
  end_ = begin_ + new_size;
  return begin_ + offset;
}

void MixedBuffer::SetCapacity(size_t bytes) {
  if (bytes == capacity_) return;
  if (IsShared()) return PrepareHostWrite(size(), bytes);
  if (!replicas_) return PrepareHostWrite(0, bytes);
  RequireNoSpan("reallocate");
  replicas_->MoveHost(size(), bytes);  // A stale host copy stays stale: nothing is downloaded.
  const bool was_readable = readable_ != nullptr;
  Bind(size(), bytes);
  if (was_readable) readable_ = begin_;
}

void MixedBuffer::Prefetch(const Stream& stream) const {
  if (size() > 0) replicas_->RefreshHost(size(), stream);
}

const std::byte* MixedBuffer::ReadOn(const Stream& stream, Allocator& allocator) const {
  if (stream.is_host()) return HostRead();
  RequireNoSpan("be used on a device");
  if (size() == 0) return nullptr;
  SwitchOff(plain_);
  return static_cast<const std::byte*>(
      replicas_->RefreshDevice(size(), capacity_, stream, allocator).Read(stream));
}

std::byte* MixedBuffer::WriteOn(const Stream& stream, Allocator& allocator) {
  if (stream.is_host()) return HostWrite(0, size());
  RequireNoSpan("be used on a device");
  if (size() == 0) return nullptr;
  RefuseIfCapturing(stream, "a change in place to a MixedVector: overwrite it, or use a tensor");
  plain_ = false;
  const Allocation& current = replicas_->RefreshDevice(size(), capacity_, stream, allocator);
  ReplicasHold own = IsShared() ? ReplicasHold::Make(capacity_) : replicas_.ForVector();
  Allocation& memory = own->ClaimDevice(size(), capacity_, stream, allocator);
  if (&memory != &current) CopyBytes(stream, memory, 0, current, 0, size());
  replicas_.swap(own);
  Bind(size(), capacity_);
  return static_cast<std::byte*>(memory.UnorderedData());
}

std::byte* MixedBuffer::OverwriteOn(const Stream& stream, Allocator& allocator, size_t bytes) {
  if (stream.is_host()) return Splice(0, size(), bytes);
  RequireNoSpan("be used on a device");
  if (bytes == 0) {
    Truncate(0);
    return nullptr;
  }
  const size_t capacity = CapacityFor(bytes);
  const bool reusable = replicas_ && !IsShared() && capacity == capacity_;
  ReplicasHold own = reusable ? replicas_.ForVector() : ReplicasHold::Make(capacity);
  Allocation& memory = own->ClaimDevice(bytes, capacity, stream, allocator);
  replicas_.swap(own);
  Bind(bytes, capacity);
  if (Recording* recording = Recording::Of(stream.id())) {
    // The graph shares the contents as another vector would, so later changes go to a copy.
    recording->OnReplay([shared = replicas_.ForVector(), bytes, capacity](const Stream& on) {
      shared->ClaimDevice(bytes, capacity, on, *DefaultAllocator(on.place()));
    });
  }
  return static_cast<std::byte*>(memory.UnorderedData());
}

}  // namespace loden::internal

#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>

#include "loden/memory/allocator.h"
#include "loden/memory/range_set.h"

namespace loden::internal {

// The host's and the devices' copies of a MixedVector's bytes, and which of them are current. At
// least one always is. The size is the vector's to keep, so it is passed in.
//
// The first group of methods may be called from many threads at once, and takes no lock when the
// copy asked for is current. The second needs the object to itself.
class Replicas {
 public:
  explicit Replicas(size_t capacity);
  ~Replicas();
  Replicas(const Replicas&) = delete;
  Replicas& operator=(const Replicas&) = delete;

  std::byte* host_data() const { return static_cast<std::byte*>(host_->UnorderedData()); }
  bool has_mirrors() const { return mirrors_.load(std::memory_order_acquire) != nullptr; }
  bool IsCurrent(Place place, size_t size) const;

  // Makes the host's copy current. With a device's stream it only queues the download.
  void RefreshHost(size_t size, const Stream& stream);
  // The same, and waits until it has arrived.
  const std::byte* ReadOnHost(size_t size);
  // Makes the copy on the stream's device current, without blocking.
  Allocation& RefreshDevice(size_t size, size_t capacity, const Stream& stream,
                            Allocator& allocator);

  // Waits until the host may write its copy, which counts as current from then on.
  void ClaimHost();
  // Moves the host's copy to a block of another capacity; `size` bytes are kept.
  void MoveHost(size_t size, size_t capacity);
  // The host has changed these bytes.
  void MarkChanged(size_t begin, size_t end);
  // The bytes from `size` on are gone, or are new.
  void Truncate(size_t size);
  // The copy on the stream's device, with room for `size` bytes, becomes the only current one.
  Allocation& ClaimDevice(size_t size, size_t capacity, const Stream& stream, Allocator& allocator);

  std::atomic<uint64_t> holds;  // ReplicasHold's.

 private:
  struct Mirror;

  Mirror* FindMirror(Place place) const;
  Mirror* AnyCurrentMirror(size_t size, Place preferred_backend) const;
  Mirror& MirrorWithRoom(size_t size, size_t capacity, const Stream& stream, Allocator& allocator);
  Mirror& Refresh(size_t size, size_t capacity, const Stream& stream, Allocator& allocator);
  Mirror& RefreshForGraph(size_t size, size_t capacity, const Stream& capturing);

  std::shared_ptr<Allocation> host_;
  std::atomic<bool> host_is_current_ = true;
  std::atomic<Mirror*> mirrors_ = nullptr;
  std::mutex refreshing_;
};

}  // namespace loden::internal

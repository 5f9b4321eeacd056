#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "loden/memory/allocator.h"

namespace loden::internal {

// The memory that a Graph uses, which it keeps from being freed and orders at each replay.
//
// The graph is captured on a new stream, so each allocation's first read and first write there
// take the slow path, which reports them here. Thread-safe until it is closed.
class Recording {
 public:
  // No memory may have been used on `stream` yet.
  explicit Recording(Stream stream);
  ~Recording() { Close(); }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  // The open one of a stream, or null.
  static Recording* Of(StreamId stream) {
    return stream == StreamId::kHost ? nullptr : Find(stream);
  }

  const Stream& stream() const { return stream_; }

  // `releaser` is the allocation's own, which it replaces to hear of the allocation's end.
  void Note(Allocation& allocation, Allocation::Releaser& releaser, Access access);
  // What an allocator returns for this stream. A block made ready for it would never be noted.
  std::shared_ptr<Allocation> Allocate(Allocator& allocator, size_t bytes, size_t alignment) const;
  // For state on the host that each replay outdates.
  void OnReplay(std::move_only_function<void(const Stream&)> task);

  void Close();
  // Orders all the accesses, for a replay that is queued on `stream` next.
  void PrepareReplay(const Stream& stream);

 private:
  struct Held;
  struct Table;
  struct Use {
    std::shared_ptr<Held> held;
    Access access;
  };

  static Table& table();
  static Recording* Find(StreamId stream);
  static void Inherit(Allocation& dropped) noexcept;

  const Stream stream_;
  std::vector<Use> uses_;
  std::unordered_map<const Held*, size_t> positions_;  // In `uses_`.
  std::vector<std::move_only_function<void(const Stream&)>> tasks_;
};

}  // namespace loden::internal

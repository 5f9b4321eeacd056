#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "loden/core/fence.h"
#include "loden/core/observer.h"
#include "loden/core/stream.h"

namespace loden {

// Who wrote a block of memory last, and who has read it since: enough to order the next access.
// Reads may come from many threads at once. Every other change needs the block to itself.
class AccessLog {
 public:
  // The writer of device memory that no stream has used.
  static constexpr StreamId kNobody{~uint64_t{0}};

  explicit AccessLog(StreamId writer) : writer_(writer) {}
  ~AccessLog() {
    if (readers() != nullptr) Clear();
  }
  AccessLog(const AccessLog&) = delete;
  AccessLog& operator=(const AccessLog&) = delete;

  // Whether the access needs no wait and no new entry.
  bool Covers(StreamId stream, Access access) const {
    if (access == Access::kWrite) return writer_ == stream && readers() == nullptr;
    return writer_ == stream || HasReader(stream);
  }

  // Makes `stream` wait for the accesses that conflict with this one, and enters it.
  void Order(const Stream& stream, Access access);

  // Says that the latest write ends at `event`, so that the next access waits for no more.
  void EndWriteAt(Event event);

  // Enters a stream that may be using the block, with no wait.
  void AddUser(StreamId stream);

  // The one stream that may still be using the block, kHost if none may, or nothing if several.
  std::optional<StreamId> SoleUser() const {
    if (readers() == nullptr && writer_ < kEvent) [[likely]]
      return writer_;
    return FindSoleUser();
  }
  // All those streams.
  std::vector<StreamId> Users() const;
  // Passed when they have finished with it.
  Fence Pending() const;

  void swap(AccessLog& other) noexcept;

 private:
  // As the writer, and as the "reader" that holds the event, after EndWriteAt.
  static constexpr StreamId kEvent{~uint64_t{1}};

  struct Reader {
    std::atomic<StreamId> stream;
    Event event;
    Reader* next;
  };

  const Reader* readers() const { return readers_.load(std::memory_order_acquire); }
  const Reader* FindReader(StreamId stream) const {
    const Reader* reader = readers();
    while (reader != nullptr && reader->stream != stream) reader = reader->next;
    return reader;
  }
  bool HasReader(StreamId stream) const { return FindReader(stream) != nullptr; }

  void Push(StreamId stream, Event event);
  bool ReplaceFinishedReader(StreamId stream);
  void WaitForWriter(const Stream& stream, Access access) const;
  std::optional<StreamId> FindSoleUser() const;
  void Clear();

  StreamId writer_;  // Its own reads are not entered.
  std::atomic<Reader*> readers_ = nullptr;
};

}  // namespace loden

#pragma once

#include <cstdint>
#include <memory>

namespace loden {

// Names a stream, also after it is gone. No id is used twice.
enum class StreamId : uint64_t { kHost = 0 };

namespace internal {
struct EventState;
class StreamState;
}  // namespace internal

// A point in one stream's work. Immutable, cheap to copy and thread-safe.
class Event {
 public:
  // One that has already happened.
  Event() = default;

  // The point after all that has been queued on a stream, whether or not the stream still exists.
  static Event After(StreamId stream);

  StreamId stream() const;

  // Never blocks. To `sim`'s checker a poll orders nothing: follow it with Synchronize.
  bool IsDone() const;
  // Blocks until it has happened, and then throws the failure, if any, of the work before it.
  void Synchronize() const;
  // Blocks, but leaves such a failure for whoever awaits the result.
  void Drain() const;

 private:
  friend class internal::StreamState;

  std::shared_ptr<const internal::EventState> state_;
};

}  // namespace loden

#pragma once

#include <functional>
#include <memory>

#include "loden/core/event.h"
#include "loden/core/index_fault.h"
#include "loden/core/place.h"

namespace loden {

struct NativeStream;

// A queue of work for one device, which runs in order while the host goes on. Copies of a Stream
// are the same queue. Thread-safe. Dropping the last copy neither waits for its work nor cancels
// it.
//
// The CPU has one stream, the host's, whose work runs at once on the calling thread.
//
// A failure inside queued work is thrown once, by the first host wait that comes after that work,
// in its own stream or in one that has waited for it.
class Stream {
 public:
  // The host's.
  constexpr Stream() = default;

  // The one that stock Contexts share.
  static const Stream& Default(Place place);
  static Stream Create(Place place);
  // Uses a stream that the embedder owns, such as a cudaStream_t. Dropping the last copy records
  // a last event on it, after which its owner may destroy it.
  static Stream Adopt(Place place, void* native_handle);

  StreamId id() const { return id_; }
  bool is_host() const { return id_ == StreamId::kHost; }
  Place place() const { return place_; }
  const NativeStream& native() const;

  Event Record() const;
  // Makes later work wait for the event. That blocks the host only if this is the host's stream or
  // the event is another back end's.
  void Wait(const Event& event) const;
  // The same, for reusing memory rather than results: it takes on no failure from before the event.
  void WaitForReuse(const Event& event) const;
  // Blocks until the work queued so far is done, and throws its failure if it has one.
  void Synchronize() const;
  // Throws a failure that has happened already. For those who synchronise the native stream.
  void ThrowIfFailed() const;

  // Queues host code, which may throw but must not use a stream.
  void Enqueue(std::function<void()> task) const;

  // For the kernel that is queued next on a device.
  IndexReporter MakeIndexReporter() const;

  friend bool operator==(const Stream& a, const Stream& b) { return a.id_ == b.id_; }

 private:
  explicit Stream(std::shared_ptr<internal::StreamState> state);

  std::shared_ptr<internal::StreamState> state_;
  StreamId id_ = StreamId::kHost;
  Place place_;
};

}  // namespace loden

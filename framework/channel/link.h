#pragma once

// What one writes to add a kind of channel. A Link only moves bytes. Threads, callbacks, deadlines
// and dead peers are dealt with once, above it, and links can be built on links at no cost in
// threads.

#include <cstddef>
#include <deque>
#include <vector>

#include "loden/core/event.h"
#include "loden/framework/channel/buffer.h"

namespace loden::channel {

// What should end a sleep.
struct Wakeups {
  std::vector<int> readable;
  // Something that has no descriptor is awaited, such as a device's event.
  bool needs_polling = false;
};

// A state machine that never blocks for the peer, and that one thread uses at a time. After it has
// thrown it is only destroyed. Once it is destroyed, nothing touches the buffers that it was given.
class Engine {
 public:
  Engine() = default;
  virtual ~Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Does a bounded amount of work, and says whether there was any.
  virtual bool Advance() = 0;
  // Comes before a sleep, with one more Advance in between.
  virtual void Watch(Wakeups& wakeups) = 0;
};

// Something that an Engine was asked to do. Once it is done, the engine has forgotten it.
struct Job {
  bool done = false;
};

template <typename TBuffer>
struct Transfer : Job {
  Transfer() = default;
  explicit Transfer(const TBuffer& whole) : Transfer(whole, whole.length) {}
  Transfer(const TBuffer& piece, size_t length) : buffer(piece), whole_length(length) {}

  bool lengths_match() const { return whole_length == peer_length; }

  TBuffer buffer;
  // For a device: the buffer must not be touched before this.
  Event ready;
  // What the two ends compare: the length of the buffer, or of what it is a piece of.
  size_t whole_length = 0;
  // The other end's, once done. If they differ, nothing was written and the link goes on.
  size_t peer_length = 0;
};

// The Nth send is matched with the peer's Nth receive, and is done only when that has all the
// bytes. Sends are done in order, and so are receives.
template <typename TBuffer>
class Link : public Engine {
 public:
  void Send(Transfer<TBuffer>& transfer) { sends_.push_back(&transfer); }
  void Receive(Transfer<TBuffer>& transfer) { receives_.push_back(&transfer); }

 protected:
  using Queue = std::deque<Transfer<TBuffer>*>;

  static void FinishOldest(Queue& queue, size_t peer_length) {
    queue.front()->peer_length = peer_length;
    queue.front()->done = true;
    queue.pop_front();
  }

  Queue sends_;
  Queue receives_;
};

// Whether the event has happened. If so, it throws the failure of the work before it.
inline bool HasHappened(const Event& event) {
  if (!event.IsDone()) return false;
  event.Synchronize();
  return true;
}

}  // namespace loden::channel

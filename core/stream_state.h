#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "loden/core/backend.h"
#include "loden/core/event.h"
#include "loden/core/failure_slot.h"
#include "loden/core/function_ref.h"

namespace loden::internal {

struct EventState {
  EventState(Place event_place, StreamId event_stream, FailureSources sources);
  ~EventState();
  EventState(const EventState&) = delete;
  EventState& operator=(const EventState&) = delete;

  // For a captured event: one after all its stream's work, taken when the capture is over. Until
  // then there is none.
  std::optional<Event> FindStandIn() const;
  // Refuses the wait that needs it, if there is none.
  Event StandIn() const;

  Place place;
  StreamId stream;
  FailureSources failure_sources;
  NativeEvent native;
  // Asked for while the stream was being captured. Any use of `native` would ruin that.
  bool captured = false;

 private:
  mutable std::mutex mutex_;
  mutable std::optional<Event> stand_in_;
};

// What lies behind a device's Stream. Allocations remember streams by id and may outlive them, so
// a released stream stays findable, as its last event, until its work is done. Thread-safe.
class StreamState {
 public:
  // Dropping the last copy of the result releases the stream.
  static std::shared_ptr<StreamState> Open(Place place, std::optional<NativeStream> adopted);
  // Null if the stream is gone and all its work is done.
  static std::shared_ptr<StreamState> Find(StreamId id);

  static bool IsCaptured(const Event& event) { return event.state_ && event.state_->captured; }

  StreamState(Place place, NativeStream native, bool adopted);

  StreamId id() const { return id_; }
  Place place() const { return place_; }
  const NativeStream& native() const { return native_; }
  const std::shared_ptr<FailureSlot>& own_failure_slot() const { return own_failure_slot_; }
  FailureSources failure_sources() const;

  Event Record();
  void Wait(const Event& event) const;
  void InheritFailures(const Event& event);
  // Calls `queue` and returns true, unless the stream is released or is being captured.
  bool IfRunning(FunctionRef<void(NativeStream)> queue) const;

 private:
  class Table;

  FailureSources FailureSourcesLocked() const;
  Event RecordLocked();
  void Release() noexcept;
  // Recycles a released stream if nothing more can be asked of it.
  bool TryFinish();

  const StreamId id_;
  const Place place_;
  const NativeStream native_;
  const bool adopted_;
  const std::shared_ptr<FailureSlot> own_failure_slot_;

  mutable std::mutex mutex_;
  FailureSources inherited_sources_;
  std::optional<Event> last_event_;  // Set on release.
};

}  // namespace loden::internal

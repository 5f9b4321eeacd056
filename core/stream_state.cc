#include "loden/core/stream_state.h"

#include <glog/logging.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <unordered_map>
#include <utility>

#include "loden/core/capture.h"
#include "loden/core/error.h"
#include "loden/core/fork.h"
#include "loden/core/handle_pool.h"

namespace loden::internal {
namespace {

// An id's top bits say which process made it.
constexpr int kGenerationShift = 48;

StreamId NextStreamId() {
  static constinit std::atomic<uint64_t> count = 0;
  return StreamId{uint64_t{ForkGeneration()} << kGenerationShift | ++count};
}

bool IsInherited(StreamId id) {
  return static_cast<uint64_t>(id) >> kGenerationShift != ForkGeneration();
}

}  // namespace

EventState::EventState(Place event_place, StreamId event_stream, FailureSources sources)
    : place(event_place), stream(event_stream), failure_sources(std::move(sources)) {
  const std::optional<NativeEvent> idle = HandlePool<NativeEvent>::Take(place);
  native = idle ? *idle : place.backend().CreateEvent(place.device());
}

EventState::~EventState() { HandlePool<NativeEvent>::Put(place, native); }

std::optional<Event> EventState::FindStandIn() const {
  const std::lock_guard lock(mutex_);
  if (stand_in_) return stand_in_;
  if (Event now = Event::After(stream); !StreamState::IsCaptured(now)) stand_in_ = std::move(now);
  return stand_in_;
}

Event EventState::StandIn() const {
  if (std::optional<Event> found = FindStandIn()) return *std::move(found);
  ThrowNotCapturable(
      "a wait for its work, by the host or another stream, as when a size depends on the data");
}

class StreamState::Table {
 public:
  void Add(const std::shared_ptr<StreamState>& state) {
    const std::lock_guard lock(mutex_);
    by_id_[state->id()] = state;
  }

  std::shared_ptr<StreamState> Find(StreamId id) {
    const std::lock_guard lock(mutex_);
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : found->second;
  }

  void MarkReleased(StreamId id) {
    const std::lock_guard lock(mutex_);
    released_.push_back(id);
  }

  // Looks at a few for each stream that is opened, which keeps up at a constant cost.
  void Sweep() {
    const std::lock_guard lock(mutex_);
    for (size_t turns = std::min<size_t>(released_.size(), 4); turns > 0; --turns) {
      const StreamId id = released_.front();
      released_.pop_front();
      if (by_id_.at(id)->TryFinish()) {
        by_id_.erase(id);
      } else {
        released_.push_back(id);
      }
    }
  }

 private:
  std::mutex mutex_;
  std::unordered_map<StreamId, std::shared_ptr<StreamState>> by_id_;
  std::deque<StreamId> released_;
};

StreamState::StreamState(Place place, NativeStream native, bool adopted)
    : id_(NextStreamId()),
      place_(place),
      native_(native),
      adopted_(adopted),
      own_failure_slot_(std::make_shared<FailureSlot>(place)) {}

std::shared_ptr<StreamState> StreamState::Open(Place place, std::optional<NativeStream> adopted) {
  Backend& backend = place.backend();
  auto& table = PerProcess<Table>();
  table.Sweep();
  std::optional<NativeStream> native = adopted ? adopted : HandlePool<NativeStream>::Take(place);
  if (!native) native = backend.CreateStream(place.device());
  const auto state = std::make_shared<StreamState>(place, *native, adopted.has_value());
  table.Add(state);
  return {state.get(), [](StreamState* released) { released->Release(); }};
}

std::shared_ptr<StreamState> StreamState::Find(StreamId id) {
  LODEN_REQUIRE(
      !IsInherited(id), kDevice,
      "this memory was in use by a device before fork(), so the child cannot wait for it");
  return PerProcess<Table>().Find(id);
}

FailureSources StreamState::failure_sources() const {
  const std::lock_guard lock(mutex_);
  return FailureSourcesLocked();
}

FailureSources StreamState::FailureSourcesLocked() const {
  FailureSources sources = inherited_sources_;
  sources.Add(own_failure_slot_, own_failure_slot_->last_ticket());
  return sources;
}

Event StreamState::Record() {
  const std::lock_guard lock(mutex_);
  return last_event_ ? *last_event_ : RecordLocked();
}

Event StreamState::RecordLocked() {
  Backend& backend = place_.backend();
  auto state = std::make_shared<EventState>(place_, id_, FailureSourcesLocked());
  state->captured = backend.IsCapturing(native_);
  if (!state->captured) {
    backend.Record(state->native, native_);
    state->captured = backend.IsCapturing(native_);  // Another thread may just have begun.
  }
  Event event;
  event.state_ = std::move(state);
  return event;
}

void StreamState::Wait(const Event& event) const {
  const EventState* other = event.state_.get();
  if (other == nullptr) return;
  if (other->captured) return Wait(other->StandIn());
  // A graph cannot hold a wait for outside work, but its replays come after the host's wait.
  if (other->place.backend_index() == place_.backend_index() &&
      !place_.backend().IsCapturing(native_)) {
    place_.backend().Wait(native_, other->native);
  } else {
    event.Drain();
  }
}

void StreamState::InheritFailures(const Event& event) {
  const EventState* other = event.state_.get();
  if (other == nullptr) return;
  const std::lock_guard lock(mutex_);
  inherited_sources_.Add(other->failure_sources);
}

bool StreamState::IfRunning(FunctionRef<void(NativeStream)> queue) const {
  const std::lock_guard lock(mutex_);
  if (last_event_ || place_.backend().IsCapturing(native_)) return false;
  queue(native_);
  return true;
}

void StreamState::Release() noexcept {
  if (IsInherited(id_)) return;
  {
    const std::lock_guard lock(mutex_);
    try {
      // A stream is idle when its capture begins, and may be gone when a stand-in is needed.
      const Event last = RecordLocked();
      last_event_ = IsCaptured(last) ? Event() : last;
    } catch (const Error& error) {
      // The device is lost or the process is exiting. Waits for the stream go on saying so.
      VLOG(1) << "cannot release a stream of " << place_ << ": " << error.what();
      return;
    }
  }
  PerProcess<Table>().MarkReleased(id_);
}

bool StreamState::TryFinish() {
  const Event last = Record();
  if (!last.IsDone() || failure_sources().HasFailure()) return false;
  last.Drain();  // Returns at once. It tells a checker why nobody waits for this stream again.
  own_failure_slot_->Close();
  if (!adopted_) HandlePool<NativeStream>::Put(place_, native_);
  return true;
}

}  // namespace loden::internal

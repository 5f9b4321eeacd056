#include "loden/core/event.h"

#include "loden/core/stream_state.h"

namespace loden {

Event Event::After(StreamId stream) {
  if (stream == StreamId::kHost) return {};
  const auto state = internal::StreamState::Find(stream);
  return state == nullptr ? Event() : state->Record();
}

StreamId Event::stream() const { return state_ == nullptr ? StreamId::kHost : state_->stream; }

bool Event::IsDone() const {
  if (state_ == nullptr) return true;
  if (state_->captured) return state_->FindStandIn().transform(&Event::IsDone).value_or(false);
  return state_->place.backend().IsDone(state_->native);
}

void Event::Drain() const {
  if (state_ == nullptr) return;
  if (state_->captured) return state_->StandIn().Drain();
  state_->place.backend().Synchronize(state_->native);
}

void Event::Synchronize() const {
  if (state_ == nullptr) return;
  Drain();
  state_->failure_sources.ThrowIfFailed();
}

}  // namespace loden

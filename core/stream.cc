#include "loden/core/stream.h"

#include <utility>

#include "loden/core/backend_extensions.h"
#include "loden/core/capture.h"
#include "loden/core/error.h"
#include "loden/core/per_place.h"
#include "loden/core/stream_state.h"

namespace loden {

using internal::StreamState;

Stream::Stream(std::shared_ptr<StreamState> state)
    : state_(std::move(state)), id_(state_->id()), place_(state_->place()) {}

const Stream& Stream::Default(Place place) {
  static constinit PerPlace<Stream> streams;
  return streams.Get(place, [&] { return Create(place); });
}

Stream Stream::Create(Place place) {
  return place.is_cpu() ? Stream() : Stream(StreamState::Open(place, std::nullopt));
}

Stream Stream::Adopt(Place place, void* native_handle) {
  LODEN_REQUIRE(!place.is_cpu(), kInvalidArgument, "the CPU has no streams to adopt");
  NativeStream native{place.device(), native_handle};
  if (auto* adopter = ExtensionOf<StreamAdopter>(place)) native = adopter->Adopt(native);
  return Stream(StreamState::Open(place, native));
}

const NativeStream& Stream::native() const {
  static constexpr NativeStream kHost;
  return is_host() ? kHost : state_->native();
}

Event Stream::Record() const { return is_host() ? Event() : state_->Record(); }

void Stream::Wait(const Event& event) const {
  if (event.stream() == id_) return;
  if (is_host()) return event.Synchronize();
  state_->Wait(event);
  state_->InheritFailures(event);
}

void Stream::WaitForReuse(const Event& event) const {
  if (event.stream() == id_) return;
  is_host() ? event.Drain() : state_->Wait(event);
}

void Stream::Synchronize() const {
  if (is_host()) return;
  RefuseIfCapturing(*this, "Synchronize");
  place_.backend().Synchronize(native());
  ThrowIfFailed();
}

void Stream::ThrowIfFailed() const {
  if (is_host()) return;
  state_->failure_sources().ThrowIfFailed();
}

void Stream::Enqueue(std::function<void()> task) const {
  if (is_host()) return task();
  const auto& slot = state_->own_failure_slot();
  place_.backend().Enqueue(native(), [task = std::move(task), slot, ticket = slot->TakeTicket()] {
    try {
      task();
    } catch (...) {
      slot->Set(ticket, std::current_exception());
    }
  });
}

IndexReporter Stream::MakeIndexReporter() const {
  LODEN_REQUIRE(!is_host(), kInvalidArgument, "work on the host throws a bad index at once");
  return state_->own_failure_slot()->MakeIndexReporter();
}

}  // namespace loden

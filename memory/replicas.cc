#include "loden/memory/replicas.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "loden/core/backend_extensions.h"
#include "loden/core/capture.h"
#include "loden/core/error.h"
#include "loden/memory/copy.h"
#include "loden/memory/default_allocator.h"
#include "loden/memory/recording.h"

namespace loden::internal {

// One device's copy. It has the first `known` bytes, but for those that have `changed`. Appending
// on the host makes it stale without a word, since the size then passes `known`.
struct Replicas::Mirror {
  static constexpr size_t kNoSize = std::numeric_limits<size_t>::max();

  bool IsCurrent(size_t size) const { return current_at.load(std::memory_order_acquire) == size; }
  void Publish() { current_at.store(changed.empty() ? known : kNoSize, std::memory_order_release); }
  void Reset(size_t known_bytes) {
    known = known_bytes;
    changed.clear();
    Publish();
  }

  const Place place;
  Mirror* const next;
  std::shared_ptr<Allocation> memory;
  size_t known = 0;
  RangeSet changed = {};
  std::atomic<size_t> current_at = kNoSize;
};

Replicas::Replicas(size_t capacity) : host_(DefaultAllocator()->Allocate(capacity)) {}

Replicas::~Replicas() {
  for (Mirror* mirror = mirrors_; mirror != nullptr;) delete std::exchange(mirror, mirror->next);
}

Replicas::Mirror* Replicas::FindMirror(Place place) const {
  Mirror* mirror = mirrors_.load(std::memory_order_acquire);
  while (mirror != nullptr && mirror->place != place) mirror = mirror->next;
  return mirror;
}

Replicas::Mirror* Replicas::AnyCurrentMirror(size_t size, Place preferred_backend) const {
  Mirror* found = nullptr;
  for (Mirror* mirror = mirrors_; mirror != nullptr; mirror = mirror->next) {
    if (!mirror->IsCurrent(size)) continue;
    if (mirror->place.backend_index() == preferred_backend.backend_index()) return mirror;
    if (found == nullptr || mirror->place.backend().traits().holds_data) found = mirror;
  }
  return found;
}

bool Replicas::IsCurrent(Place place, size_t size) const {
  if (place.is_cpu()) return host_is_current_;
  const Mirror* mirror = FindMirror(place);
  return mirror != nullptr && mirror->IsCurrent(size);
}

void Replicas::RefreshHost(size_t size, const Stream& stream) {
  if (host_is_current_.load(std::memory_order_acquire)) return;
  const std::lock_guard lock(refreshing_);
  if (host_is_current_) return;
  CopyBytes(stream, *host_, 0, *AnyCurrentMirror(size, stream.place())->memory, 0, size);
  host_is_current_ = true;
}

const std::byte* Replicas::ReadOnHost(size_t size) {
  RefreshHost(size, Stream());
  return static_cast<const std::byte*>(host_->Read(Stream()));
}

Replicas::Mirror& Replicas::MirrorWithRoom(size_t size, size_t capacity, const Stream& stream,
                                           Allocator& allocator) {
  LODEN_REQUIRE(allocator.place() == stream.place(), kInvalidArgument, "a stream of ",
                stream.place(), " with an allocator for ", allocator.place());
  Mirror* mirror = FindMirror(stream.place());
  if (mirror != nullptr && mirror->memory->size() >= size) return *mirror;
  // A vector that has outgrown one buffer is likely to go on growing.
  auto memory = allocator.Allocate(mirror == nullptr ? size : capacity, kDefaultAlignment, stream);
  if (mirror == nullptr) {
    mirrors_ = mirror =
        new Mirror{.place = stream.place(), .next = mirrors_, .memory = std::move(memory)};
  } else {
    mirror->memory = std::move(memory);
    mirror->Reset(0);
  }
  return *mirror;
}

Allocation& Replicas::RefreshDevice(size_t size, size_t capacity, const Stream& stream,
                                    Allocator& allocator) {
  if (Mirror* mirror = FindMirror(stream.place()); mirror != nullptr && mirror->IsCurrent(size)) {
    return *mirror->memory;
  }
  const std::lock_guard lock(refreshing_);
  if (IsCapturing(stream)) return *RefreshForGraph(size, capacity, stream).memory;
  return *Refresh(size, capacity, stream, allocator).memory;
}

// The upload runs now and not at each replay, into memory that nothing else in the graph uses.
Replicas::Mirror& Replicas::RefreshForGraph(size_t size, size_t capacity, const Stream& capturing) {
  const Place place = capturing.place();
  const Stream aside = Stream::Create(place);
  Allocator& allocator = *DefaultAllocator(place);
  if (Mirror* stale = FindMirror(place); stale != nullptr && !stale->IsCurrent(size)) {
    stale->memory = allocator.Allocate(size, kDefaultAlignment, aside);
    stale->Reset(0);
  }
  Mirror& mirror = Refresh(size, capacity, aside, allocator);
  auto* capturer = ExtensionOf<GraphCapturer>(place);
  if (capturer != nullptr && Recording::Of(capturing.id()) == nullptr)
    capturer->KeepWithGraph(capturing.native(), mirror.memory);
  return mirror;
}

Replicas::Mirror& Replicas::Refresh(size_t size, size_t capacity, const Stream& stream,
                                    Allocator& allocator) {
  Mirror& mirror = MirrorWithRoom(size, capacity, stream, allocator);
  if (mirror.IsCurrent(size)) return mirror;

  // A peer saves a wait for a download that is still on its way.
  const bool host_is_ready =
      host_is_current_ && host_->log().Covers(StreamId::kHost, Access::kRead);
  const Mirror* peer = host_is_ready ? nullptr : AnyCurrentMirror(size, stream.place());
  const Allocation& source = peer == nullptr ? *host_ : *peer->memory;
  RangeSet stale = mirror.changed;
  stale.Add(mirror.known, size);
  for (const auto [begin, end] : stale.ranges()) {
    CopyBytes(stream, *mirror.memory, begin, source, begin, end - begin);
  }
  if (!stale.empty()) mirror.memory->log().EndWriteAt(stream.Record());
  mirror.Reset(size);
  return mirror;
}

void Replicas::ClaimHost() {
  host_->Write(Stream());
  host_is_current_.store(true, std::memory_order_release);
}

void Replicas::MoveHost(size_t size, size_t capacity) {
  auto moved = DefaultAllocator()->Allocate(capacity);
  if (host_is_current_) CopyBytes(Stream(), *moved, 0, *host_, 0, size);
  host_ = std::move(moved);
}

void Replicas::MarkChanged(size_t begin, size_t end) {
  for (Mirror* mirror = mirrors_; mirror != nullptr; mirror = mirror->next) {
    mirror->changed.Add(begin, std::min(end, mirror->known));
    mirror->Publish();
  }
}

void Replicas::Truncate(size_t size) {
  for (Mirror* mirror = mirrors_; mirror != nullptr; mirror = mirror->next) {
    mirror->known = std::min(mirror->known, size);
    mirror->changed.Truncate(size);
    mirror->Publish();
  }
}

Allocation& Replicas::ClaimDevice(size_t size, size_t capacity, const Stream& stream,
                                  Allocator& allocator) {
  Mirror& mirror = MirrorWithRoom(size, capacity, stream, allocator);
  mirror.memory->Write(stream);
  Truncate(0);
  mirror.Reset(size);
  host_is_current_ = size == 0;
  return *mirror.memory;
}

}  // namespace loden::internal

#include "loden/memory/access_log.h"

#include <algorithm>
#include <utility>

#include "loden/core/stream_state.h"

namespace loden {

using internal::StreamState;

void AccessLog::Order(const Stream& stream, Access access) {
  WaitForWriter(stream, access);
  if (access == Access::kRead) {
    if (stream.is_host() || !ReplaceFinishedReader(stream.id())) Push(stream.id(), {});
    return;
  }
  for (const Reader* reader = readers(); reader != nullptr; reader = reader->next) {
    if (reader->stream == stream.id() || reader->stream == kEvent) continue;
    stream.WaitForReuse(Event::After(reader->stream));
  }
  Clear();
  writer_ = stream.id();
}

void AccessLog::WaitForWriter(const Stream& stream, Access access) const {
  if (writer_ == stream.id() || writer_ == kNobody) return;
  // Once the host has read, the write is over; only the writer's own reads may remain.
  if (HasReader(StreamId::kHost) && access == Access::kRead) return;
  if (writer_ != kEvent) return stream.Wait(Event::After(writer_));
  if (!HasReader(StreamId::kHost) && !HasReader(stream.id()))
    stream.Wait(FindReader(kEvent)->event);
}

void AccessLog::EndWriteAt(Event event) {
  Push(kEvent, std::move(event));
  writer_ = kEvent;
}

void AccessLog::AddUser(StreamId stream) {
  if (stream != StreamId::kHost && !Covers(stream, Access::kRead)) Push(stream, {});
}

void AccessLog::Push(StreamId stream, Event event) {
  auto* reader = new Reader{stream, std::move(event), readers_.load(std::memory_order_relaxed)};
  while (!readers_.compare_exchange_weak(reader->next, reader)) {
  }
}

// Keeps the list short when streams come and go, as those that read a model's weights may. Entries
// cannot be removed, since other threads may be walking the list.
bool AccessLog::ReplaceFinishedReader(StreamId stream) {
  constexpr int kShortList = 4;  // Not worth a look-up for each entry.
  int position = 0;
  for (Reader* reader = readers_; reader != nullptr; reader = reader->next) {
    StreamId old = reader->stream;
    if (++position <= kShortList || old == StreamId::kHost || old == kEvent) continue;
    if (StreamState::Find(old) == nullptr && reader->stream.compare_exchange_strong(old, stream)) {
      return true;
    }
  }
  return false;
}

std::vector<StreamId> AccessLog::Users() const {
  std::vector<StreamId> users;
  if (writer_ < kEvent) users.push_back(writer_);
  for (const Reader* reader = readers(); reader != nullptr; reader = reader->next) {
    if (reader->stream != kEvent) {
      users.push_back(reader->stream);
    } else if (!HasReader(StreamId::kHost)) {
      users.push_back(reader->event.stream());
    }
  }
  std::erase(users, StreamId::kHost);
  std::ranges::sort(users);
  users.erase(std::ranges::unique(users).begin(), users.end());
  return users;
}

std::optional<StreamId> AccessLog::FindSoleUser() const {
  const std::vector<StreamId> users = Users();
  if (users.size() > 1) return std::nullopt;
  return users.empty() ? StreamId::kHost : users[0];
}

Fence AccessLog::Pending() const {
  Fence fence;
  for (const StreamId user : Users()) fence.Add(Event::After(user));
  return fence;
}

void AccessLog::swap(AccessLog& other) noexcept {
  std::swap(writer_, other.writer_);
  Reader* mine = readers_.load(std::memory_order_relaxed);
  readers_.store(other.readers_.load(std::memory_order_relaxed), std::memory_order_relaxed);
  other.readers_.store(mine, std::memory_order_relaxed);
}

void AccessLog::Clear() {
  for (Reader* reader = readers_.exchange(nullptr); reader != nullptr;) {
    delete std::exchange(reader, reader->next);
  }
}

}  // namespace loden

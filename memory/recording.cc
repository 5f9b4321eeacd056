#include "loden/memory/recording.h"

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "loden/core/fork.h"

namespace loden::internal {
namespace {

constinit std::atomic<size_t> open_count = 0;
// A replay orders its memory under the table's lock, on a stream that is not being recorded.
constinit thread_local bool is_replaying = false;

struct ReplayScope {
  ReplayScope() { is_replaying = true; }
  ~ReplayScope() { is_replaying = false; }
};

}  // namespace

// A block that graphs use. If its owners drop it first, it passes to the heir.
struct Recording::Held {
  Allocation* allocation;
  std::optional<Allocation> heir = {};
};

struct Recording::Table {
  struct Watched {
    Allocation::Releaser release;
    std::weak_ptr<Held> held = {};
  };

  ForkSafeMutex mutex;  // Also guards each Held, and each open Recording.
  std::unordered_map<StreamId, Recording*> open;
  std::unordered_map<const Allocation*, Watched> watched;
};

Recording::Table& Recording::table() {
  static auto* table = new Table;
  return *table;
}

Recording::Recording(Stream stream) : stream_(std::move(stream)) {
  const std::lock_guard lock(table().mutex);
  table().open[stream_.id()] = this;
  open_count = table().open.size();
}

void Recording::Close() {
  const std::lock_guard lock(table().mutex);
  table().open.erase(stream_.id());
  open_count = table().open.size();
}

Recording* Recording::Find(StreamId stream) {
  if (open_count.load(std::memory_order_relaxed) == 0 || is_replaying) return nullptr;
  const std::lock_guard lock(table().mutex);
  const auto found = table().open.find(stream);
  return found == table().open.end() ? nullptr : found->second;
}

void Recording::Note(Allocation& allocation, Allocation::Releaser& releaser, Access access) {
  const std::lock_guard lock(table().mutex);
  Table::Watched& watched = table().watched.try_emplace(&allocation, releaser).first->second;
  releaser = &Inherit;
  std::shared_ptr<Held> held = watched.held.lock();
  if (held == nullptr) watched.held = held = std::make_shared<Held>(&allocation);
  const auto [position, is_new] = positions_.try_emplace(held.get(), uses_.size());
  if (is_new) uses_.push_back({std::move(held), access});
  if (access == Access::kWrite) uses_[position->second].access = access;
}

void Recording::Inherit(Allocation& dropped) noexcept {
  std::unique_lock lock(table().mutex);
  const Table::Watched watched = table().watched.extract(&dropped).mapped();
  const std::shared_ptr<Held> held = watched.held.lock();
  if (held != nullptr) {
    held->allocation = &held->heir.emplace(dropped.UnorderedData(), dropped.size(), dropped.space(),
                                           StreamId::kHost, watched.release, dropped.owner());
    held->allocation->log().swap(dropped.log());
  }
  lock.unlock();
  if (held == nullptr) watched.release(dropped);
}

std::shared_ptr<Allocation> Recording::Allocate(Allocator& allocator, size_t bytes,
                                                size_t alignment) const {
  auto allocation = allocator.Allocate(bytes, alignment);
  allocation->Write(stream_);
  return allocation;
}

void Recording::OnReplay(std::move_only_function<void(const Stream&)> task) {
  const std::lock_guard lock(table().mutex);
  tasks_.push_back(std::move(task));
}

void Recording::PrepareReplay(const Stream& stream) {
  for (auto& task : tasks_) task(stream);
  const std::lock_guard lock(table().mutex);
  const ReplayScope scope;
  for (const auto& [held, access] : uses_) {
    if (access == Access::kWrite) {
      held->allocation->Write(stream);
    } else {
      held->allocation->Read(stream);
    }
  }
}

}  // namespace loden::internal

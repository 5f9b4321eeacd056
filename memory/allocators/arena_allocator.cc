#include "loden/memory/allocators/arena_allocator.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "loden/core/arithmetic.h"
#include "loden/core/capture.h"
#include "loden/memory/allocators/usage_counter.h"
#include "loden/memory/handle_cache.h"
#include "loden/memory/recording.h"
#include "loden/memory/reuse_monitor.h"

namespace loden {

struct ArenaAllocator::Usage {
  internal::UsageCounter pieces;
  internal::UsageCounter chunks;
};

// One block from the upstream. It keeps itself alive while any piece of it is.
class ArenaAllocator::Chunk : public std::enable_shared_from_this<Chunk> {
 public:
  Chunk(std::shared_ptr<Allocation> memory, std::shared_ptr<Usage> usage)
      : memory_(std::move(memory)), usage_(std::move(usage)), monitor_(memory_->space()) {
    for (const StreamId user : memory_->log().Users()) earlier_users_.insert(user);
    usage_->chunks.TryAdd(size());
    monitor_.Released(data(), size());
    if (earlier_users_.empty()) monitor_.Poison(data(), size());
  }

  ~Chunk() {
    users_.merge(earlier_users_);
    for (const StreamId user : users_) memory_->log().AddUser(user);
    monitor_.Acquired(data(), size(), /*for_host=*/false);  // As the upstream handed it over.
    usage_->chunks.Remove(size());
  }

  Chunk(const Chunk&) = delete;
  Chunk& operator=(const Chunk&) = delete;

  size_t size() const { return memory_->size(); }

  // Null if it does not fit.
  std::shared_ptr<Allocation> Carve(size_t bytes, size_t alignment, const Stream& stream) {
    std::unique_lock lock(mutex_);
    if (!waited_.contains(stream.id())) WaitForEarlierUsers(stream, lock);
    std::byte* piece = AlignUp(data() + used_, alignment);
    const size_t end = piece - data() + std::max<size_t>(bytes, 1) + monitor_.red_zone();
    if (end > size()) return nullptr;
    auto allocation =
        internal::MakeAllocation(piece, bytes, memory_->space(), stream.id(), &Return, this);
    used_ = end;
    if (pieces_++ == 0) self_ = shared_from_this();
    usage_->pieces.TryAdd(bytes);
    monitor_.Acquired(piece, bytes, stream.is_host());
    return allocation;
  }

  // Starts again from the beginning, unless a piece is alive.
  bool Rewind() {
    const std::lock_guard lock(mutex_);
    if (pieces_ > 0) return false;
    // Those that waited for the earlier users stand in for them from now on.
    if (!waited_.empty()) earlier_users_ = std::exchange(waited_, {});
    earlier_users_.merge(users_);
    earlier_users_.erase(StreamId::kHost);
    users_.clear();
    used_ = 0;
    return true;
  }

 private:
  static void Return(Allocation& piece) noexcept {
    Chunk& chunk = *static_cast<Chunk*>(piece.owner());
    const std::vector<StreamId> users = piece.log().Users();
    std::shared_ptr<Chunk> last_reference;
    const std::lock_guard lock(chunk.mutex_);
    chunk.users_.insert(users.begin(), users.end());
    chunk.usage_->pieces.Remove(piece.size());
    chunk.monitor_.Released(piece.UnorderedData(), piece.size());
    if (users.empty()) chunk.monitor_.Poison(piece.UnorderedData(), piece.size());
    if (--chunk.pieces_ == 0) last_reference = std::move(chunk.self_);
  }

  // The host may block here, so the lock is let go.
  void WaitForEarlierUsers(const Stream& stream, std::unique_lock<ForkSafeMutex>& lock) {
    const std::set<StreamId> users = earlier_users_;
    lock.unlock();
    for (const StreamId user : users) {
      if (user != stream.id()) stream.WaitForReuse(Event::After(user));
    }
    lock.lock();
    if (users != earlier_users_) return WaitForEarlierUsers(stream, lock);
    waited_.insert(stream.id());
  }

  std::byte* data() const { return static_cast<std::byte*>(memory_->UnorderedData()); }

  const std::shared_ptr<Allocation> memory_;
  const std::shared_ptr<Usage> usage_;
  const internal::ReuseMonitor monitor_;

  ForkSafeMutex mutex_;
  std::shared_ptr<Chunk> self_;
  size_t used_ = 0;
  size_t pieces_ = 0;
  std::set<StreamId> earlier_users_;  // May still be using the bytes from an earlier step.
  std::set<StreamId> waited_;         // Have been ordered after those.
  std::set<StreamId> users_;          // Used this step's pieces.
};

ArenaAllocator::ArenaAllocator(std::shared_ptr<Allocator> upstream, size_t initial_bytes)
    : AllocatorWrapper(std::move(upstream)),
      usage_(std::make_shared<Usage>()),
      chunk_bytes_(initial_bytes) {}

std::shared_ptr<Allocation> ArenaAllocator::DoAllocate(size_t bytes, size_t alignment,
                                                       const Stream& stream) {
  if (const auto* recording = internal::Recording::Of(stream.id()))
    return recording->Allocate(*this, bytes, alignment);
  alignment = std::max(alignment, place().is_cpu() ? kDefaultAlignment : kBackendAlignment);
  const size_t footprint = bytes + alignment + kDefaultAlignment;  // At worst, with a red zone.
  std::unique_lock lock(mutex_);
  std::shared_ptr<Chunk> chunk = chunk_;
  const size_t next_bytes = std::max({chunk_bytes_, step_bytes_, footprint});
  lock.unlock();

  std::shared_ptr<Allocation> piece = chunk ? chunk->Carve(bytes, alignment, stream) : nullptr;
  std::shared_ptr<Chunk> fresh;
  if (piece == nullptr) {
    // The old block would go back to the upstream while the embedder's graph still uses it.
    if (chunk) RefuseIfCapturing(stream, "an arena's growth: run the step once, and Reset it");
    fresh = std::make_shared<Chunk>(upstream()->Allocate(next_bytes, kDefaultAlignment, stream),
                                    usage_);
    piece = fresh->Carve(bytes, alignment, stream);
  }

  lock.lock();
  step_bytes_ += footprint;
  if (fresh) chunk_.swap(fresh);
  lock.unlock();
  return piece;
}

void ArenaAllocator::Reset() {
  std::shared_ptr<Chunk> old;
  const std::lock_guard lock(mutex_);
  chunk_bytes_ = std::max(chunk_bytes_, std::exchange(step_bytes_, 0));
  if (chunk_ && (chunk_->size() < chunk_bytes_ || !chunk_->Rewind())) old = std::move(chunk_);
}

void ArenaAllocator::Release() {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Chunk> old = std::move(chunk_);
  step_bytes_ = 0;
  lock.unlock();
  old.reset();
  upstream()->Release();
}

AllocatorStats ArenaAllocator::Stats() const {
  return usage_->pieces.StatsOver(usage_->chunks.Stats());
}

}  // namespace loden

// The CPU channel "thread", within a process. The bytes are copied once, from buffer to buffer, and
// both ends work on a large transfer.

#include <algorithm>
#include <cstring>
#include <optional>

#include "loden/core/arithmetic.h"
#include "loden/core/backoff.h"
#include "loden/framework/channel/channel_context.h"
#include "loden/framework/channel/links/local_link.h"

namespace loden::channel {
namespace {

constexpr size_t kMinPiece = 16 << 10;
constexpr size_t kMaxPiece = 256 << 10;

// The transfer that is being copied. The receiver opens it, and either end takes pieces.
struct SharedCopy {
  struct alignas(uint64_t) Pieces {
    uint32_t first;
    uint32_t end;
  };

  std::optional<uint32_t> Take(bool from_front) {
    Pieces seen = untaken.load(std::memory_order_relaxed);
    while (seen.first != seen.end) {
      const Pieces rest =
          from_front ? Pieces{seen.first + 1, seen.end} : Pieces{seen.first, seen.end - 1};
      if (untaken.compare_exchange_weak(seen, rest)) return from_front ? seen.first : rest.end;
    }
    return std::nullopt;
  }
  bool has_untaken() const {
    const Pieces seen = untaken.load(std::memory_order_relaxed);
    return seen.first != seen.end;
  }

  std::atomic<Pieces> untaken;
  std::atomic<uint32_t> unfinished;
  // These stay as they are while a piece is unfinished.
  std::byte* to;
  const std::byte* from;
  size_t bytes;
  size_t piece_bytes;
};

struct ThreadLane : Lane {
  alignas(kApart) SharedCopy copy;
  // The end that made this lane may be touching the other's buffers.
  alignas(kApart) std::atomic<bool> sender_is_copying;
};

class ThreadLink final : public LocalLink {
 public:
  ThreadLink(std::shared_ptr<ThreadLane> out, std::shared_ptr<ThreadLane> in, Bell own, Bell peer)
      : LocalLink(std::move(out), std::move(in), std::move(own), std::move(peer)) {}

  ~ThreadLink() override {
    out().sender_closed = true;
    for (Backoff backoff; in().sender_is_copying;) backoff.Pause();
  }

 private:
  ThreadLane& out() { return static_cast<ThreadLane&>(*out_); }
  ThreadLane& in() { return static_cast<ThreadLane&>(*in_); }

  // Runs `copy` unless the peer has closed, and keeps it from doing so meanwhile.
  template <typename Copy>
  bool WithPeersBuffers(const Copy& copy) {
    out().sender_is_copying = true;
    const bool copied = !in().sender_closed && copy();
    out().sender_is_copying.store(false, std::memory_order_release);
    return copied;
  }

  // Each end always starts from the same side, so bytes that go to and fro stay in its cache.
  bool CopyOnePiece(SharedCopy& copy) {
    return copy.has_untaken() && WithPeersBuffers([&] {
             const std::optional<uint32_t> piece = copy.Take(/*from_front=*/out_ < in_);
             if (!piece) return false;
             const size_t at = *piece * copy.piece_bytes;
             CopyPiece(copy.to + at, copy.from + at, std::min(copy.piece_bytes, copy.bytes - at),
                       copy.bytes);
             copy.unfinished.fetch_sub(1, std::memory_order_release);
             return true;
           });
  }

  bool Push() override {
    return delivered_ < announced_ && sends_.front()->buffer.length > kMinPiece &&
           CopyOnePiece(out().copy);
  }

  Progress Pull(const Lane::Slot& slot, std::byte* to, size_t bytes) override {
    if (to == nullptr) return Progress::kAll;
    const std::byte* from = nullptr;
    std::memcpy(static_cast<void*>(&from), slot.data.data(), sizeof(from));
    if (bytes <= kMinPiece) {
      const bool copied = WithPeersBuffers([&] { return std::memcpy(to, from, bytes) != nullptr; });
      return copied ? Progress::kAll : Progress::kNone;
    }
    SharedCopy& copy = in().copy;
    if (!std::exchange(is_copy_open_, true)) {
      copy.to = to;
      copy.from = from;
      copy.bytes = bytes;
      copy.piece_bytes = std::clamp(RoundUp(bytes / 4, kMinPiece), kMinPiece, kMaxPiece);
      const auto pieces = static_cast<uint32_t>(CeilDiv(bytes, copy.piece_bytes));
      copy.unfinished.store(pieces, std::memory_order_relaxed);
      copy.untaken.store({0, pieces}, std::memory_order_release);
    }
    const bool copied = CopyOnePiece(copy);
    if (copy.unfinished.load(std::memory_order_acquire) > 0) {
      return copied ? Progress::kSome : Progress::kNone;
    }
    is_copy_open_ = false;
    return Progress::kAll;
  }

  bool is_copy_open_ = false;
};

class ThreadContext final : public CpuChannelContext {
  int priority() const override { return 300; }

  bool Reaches(const Connection& peer, const ChannelOptions& /*options*/) const override {
    return peer.is_within_process();
  }

  std::unique_ptr<Link<CpuBuffer>> OpenLink(Connection& peer,
                                            const ChannelOptions& /*options*/) const override {
    auto out = std::make_shared<ThreadLane>();
    auto in = peer.ExchangeObject(out);
    Bell own;
    Bell theirs(std::move(peer.Exchange("", std::array{own.fd()}).descriptors[0]));
    return std::make_unique<ThreadLink>(out, in, std::move(own), std::move(theirs));
  }
};

constexpr ThreadContext kContext;
LODEN_REGISTER(ChannelRegistry<CpuBuffer>(), "thread", &kContext);

}  // namespace
}  // namespace loden::channel

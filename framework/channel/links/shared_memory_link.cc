// The CPU channel "shared_memory", between processes. The bytes go through a ring that stays in the
// cache, so the two ends copy at once and neither needs the right to read the other's memory.

#include <algorithm>
#include <cstring>
#include <new>

#include "loden/core/arithmetic.h"
#include "loden/framework/channel/channel_context.h"
#include "loden/framework/channel/links/local_link.h"
#include "loden/framework/channel/links/peer_memory.h"

namespace loden::channel {
namespace {

constexpr size_t kRingBytes = 1 << 20;
constexpr size_t kMinPiece = 8 << 10;
constexpr size_t kMaxPiece = 64 << 10;
constexpr size_t kLine = 64;

// The counts are of all the bytes that have ever passed. Each transfer starts on a cache line.
struct RingLane : Lane {
  alignas(kApart) std::atomic<uint64_t> written;
  alignas(kApart) std::atomic<uint64_t> read;
  alignas(4096) std::array<std::byte, kRingBytes> ring;
};

// How far one end has come.
struct Cursor {
  // The size of the next piece of a transfer, if the ring has `available` bytes for it.
  size_t NextPiece(size_t bytes, size_t available) const {
    // Small enough that the receiver can start while most is yet to be written.
    const size_t most = std::clamp(RoundDown(bytes / 8, kLine), kMinPiece, kMaxPiece);
    return std::min({bytes - done, most, RoundDown(available, kLine), kRingBytes - offset()});
  }
  // Returns whether that was the transfer's last piece.
  bool Pass(size_t piece, size_t bytes) {
    position += RoundUp(piece, kLine);
    done += piece;
    if (done < bytes) return false;
    done = 0;
    return true;
  }
  size_t offset() const { return position % kRingBytes; }

  uint64_t position = 0;
  uint64_t limit = 0;  // What the other end allowed, when it was last looked at.
  size_t done = 0;     // Of the current transfer.
};

class SharedMemoryLink final : public LocalLink {
 public:
  SharedMemoryLink(std::shared_ptr<Lane> out, std::shared_ptr<Lane> in, Bell own, Bell peer)
      : LocalLink(std::move(out), std::move(in), std::move(own), std::move(peer)) {}

 private:
  bool Push() override {
    pushed_ = std::max(pushed_, delivered_);
    while (pushed_ < announced_ && !IsLarge(sends_[pushed_ - delivered_]->buffer.length)) ++pushed_;
    if (pushed_ == announced_) return false;
    auto& lane = static_cast<RingLane&>(*out_);
    const auto [data, bytes] = sends_[pushed_ - delivered_]->buffer;
    if (writer_.limit - writer_.position < kMaxPiece) {
      writer_.limit = lane.read.load(std::memory_order_acquire) + kRingBytes;
    }
    if (writer_.done >= bytes)
      Fail(Reason::kMalformed, "the peer confirmed bytes before they came");
    const size_t piece = writer_.NextPiece(bytes, writer_.limit - writer_.position);
    if (piece == 0) return false;
    std::memcpy(&lane.ring[writer_.offset()], static_cast<std::byte*>(data) + writer_.done, piece);
    if (writer_.Pass(piece, bytes)) ++pushed_;
    lane.written.store(writer_.position, std::memory_order_release);
    return true;
  }

  Progress Pull(const Lane::Slot& /*slot*/, std::byte* to, size_t bytes) override {
    auto& lane = static_cast<RingLane&>(*in_);
    if (reader_.limit == reader_.position) {
      reader_.limit = lane.written.load(std::memory_order_acquire);
    }
    if (reader_.done >= bytes) Fail(Reason::kMalformed, "the peer changed a transfer's length");
    const size_t piece = reader_.NextPiece(bytes, reader_.limit - reader_.position);
    if (piece == 0) return Progress::kNone;
    if (to != nullptr) CopyPiece(to + reader_.done, &lane.ring[reader_.offset()], piece, bytes);
    const bool is_last = reader_.Pass(piece, bytes);
    lane.read.store(reader_.position, std::memory_order_release);
    return is_last ? Progress::kAll : Progress::kSome;
  }

  uint64_t pushed_ = 0;  // Transfers that are wholly in the ring, or need not be.
  Cursor writer_;
  Cursor reader_;
};

// Fresh shared memory is all zeros, as a new lane is.
std::shared_ptr<Lane> LaneIn(const std::shared_ptr<Allocation>& memory) {
  return {memory, std::launder(static_cast<RingLane*>(memory->UnorderedData()))};
}

class SharedMemoryContext final : public CpuChannelContext {
  int priority() const override { return 200; }

  bool Reaches(const Connection& peer, const ChannelOptions& /*options*/) const override {
    return peer.is_local();
  }

  std::unique_ptr<Link<CpuBuffer>> OpenLink(Connection& peer,
                                            const ChannelOptions& /*options*/) const override {
    SharedMemoryAllocator allocator;
    const auto out = allocator.Allocate(sizeof(RingLane), alignof(RingLane));
    Bell own;
    Connection::Note theirs = peer.Exchange("", std::array{allocator.HandleOf(*out).fd, own.fd()});
    const auto in = MapPeerMemory({theirs.descriptors[0].get(), 0, sizeof(RingLane)});
    return std::make_unique<SharedMemoryLink>(LaneIn(out), LaneIn(in), std::move(own),
                                              Bell(std::move(theirs.descriptors[1])));
  }
};

constexpr SharedMemoryContext kContext;
LODEN_REGISTER(ChannelRegistry<CpuBuffer>(), "shared_memory", &kContext);

}  // namespace
}  // namespace loden::channel

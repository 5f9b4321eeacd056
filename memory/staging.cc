#include "loden/memory/staging.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <memory>

#include "loden/core/arithmetic.h"
#include "loden/core/backend_extensions.h"
#include "loden/core/backoff.h"
#include "loden/memory/copy.h"
#include "loden/memory/default_allocator.h"

namespace loden::internal {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kKiB = 1024;
constexpr size_t kSlots = 4;  // Pieces in flight.

// Eight pieces hide most of the first one's latency. Below the least, a piece costs more to queue
// than to copy; above the most, it leaves the processor's cache.
class Pieces {
 public:
  explicit Pieces(size_t bytes)
      : bytes_(bytes),
        stride_(std::clamp(RoundUp(bytes / 8, 4 * kKiB), 256 * kKiB, 8192 * kKiB)),
        count_(CeilDiv(bytes, stride_)) {}

  size_t count() const { return count_; }
  size_t offset(size_t piece) const { return piece * stride_; }
  size_t size(size_t piece) const { return std::min(stride_, bytes_ - offset(piece)); }

 private:
  size_t bytes_;
  size_t stride_;
  size_t count_;
};

struct Slot {
  // For a block whose event has been seen to be done, to spare a second wait.
  void ReturnToHost() const {
    AccessLog host(StreamId::kHost);
    block->log().swap(host);
  }

  std::shared_ptr<Allocation> block;
  Event moved;
};

// Polls for about as long as one thread would take to copy `bytes`. Past that, the stream is busy
// with other work, which the host must not wait for.
bool HappensSoon(const Event& event, size_t bytes) {
  constexpr size_t kBytesPerMicrosecond = 4000;
  const auto deadline =
      Clock::now() + std::chrono::microseconds(100 + bytes / kBytesPerMicrosecond);
  while (!event.IsDone()) {
    if (Clock::now() > deadline) return event.IsDone();
    CpuRelax();
  }
  return true;
}

// One thread moves a fraction of what the bus does.
void CopyOnHost(void* to, const void* from, size_t bytes, ThreadPool* threads) {
  constexpr size_t kGrain = 64 * kKiB;
  if (threads == nullptr || bytes <= 2 * kGrain) {
    std::memcpy(to, from, bytes);
    return;
  }
  threads->ParallelFor(static_cast<int64_t>(CeilDiv(bytes, kGrain)), [&](int64_t grain) {
    const size_t begin = grain * kGrain;
    std::memcpy(static_cast<std::byte*>(to) + begin, static_cast<const std::byte*>(from) + begin,
                std::min(kGrain, bytes - begin));
  });
}

const std::byte* Source(const Stream& stream, const Transfer& transfer) {
  return static_cast<const std::byte*>(transfer.from.Read(stream)) + transfer.from_offset;
}

std::byte* Target(const Stream& stream, const Transfer& transfer) {
  return static_cast<std::byte*>(transfer.to.Write(stream)) + transfer.to_offset;
}

bool TryUploadInline(const Stream& stream, const Transfer& transfer) {
  auto* uploader = ExtensionOf<InlineUploader>(stream.place());
  if (uploader == nullptr || transfer.bytes > uploader->max_inline_bytes() ||
      !transfer.from.place().is_cpu() || transfer.to.place() != stream.place()) {
    return false;
  }
  const std::byte* source = Source(Stream(), transfer);
  uploader->UploadInline(stream.native(), Target(stream, transfer), source, transfer.bytes);
  return true;
}

}  // namespace

void StageUpload(const Stream& stream, const Transfer& transfer) {
  if (TryUploadInline(stream, transfer)) return;
  const Place device = transfer.to.place();
  const Pieces pieces(transfer.bytes);
  std::array<Slot, kSlots> slots;
  bool keeping_up = true;
  for (size_t piece = 0; piece < pieces.count(); ++piece) {
    const size_t offset = pieces.offset(piece);
    const size_t size = pieces.size(piece);
    Slot& slot = slots[piece % kSlots];
    if (piece >= kSlots) keeping_up = keeping_up && HappensSoon(slot.moved, kSlots * size);
    if (piece >= kSlots && keeping_up) {
      slot.ReturnToHost();
    } else {
      slot.block = PinnedAllocator(device)->Allocate(size);
    }
    if (transfer.from.place().is_cpu()) {
      CopyOnHost(slot.block->Write(Stream()), Source(Stream(), transfer) + offset, size,
                 transfer.threads);
    } else {
      CopyBytes(Stream(), *slot.block, 0, transfer.from, transfer.from_offset + offset, size);
    }
    const void* staged = slot.block->Read(stream);
    device.backend().Copy(stream.native(), Target(stream, transfer) + offset, device, staged,
                          Place(), size);
    if (keeping_up && piece + kSlots < pieces.count()) slot.moved = stream.Record();
  }
}

Event StageDownload(const Stream& stream, const Transfer& transfer, bool caller_waits) {
  const Place device = transfer.from.place();
  const Pieces pieces(transfer.bytes);
  std::array<Slot, kSlots> storage;
  const std::span slots(storage.data(), std::min(kSlots, pieces.count()));
  for (Slot& slot : slots) slot.block = PinnedAllocator(device)->Allocate(pieces.size(0));

  // Once a piece has come, the stream is past the target's earlier users, so the host may write it.
  const std::byte* source = Source(stream, transfer);
  std::byte* target = Target(stream, transfer);
  bool keeping_up = true;
  const auto fetch = [&](size_t piece) {
    if (piece >= pieces.count()) return;
    Slot& slot = slots[piece % kSlots];
    device.backend().Copy(stream.native(), slot.block->Write(stream), Place(),
                          source + pieces.offset(piece), device, pieces.size(piece));
    if (keeping_up) slot.moved = stream.Record();
  };
  for (size_t piece = 0; piece < kSlots; ++piece) fetch(piece);
  for (size_t piece = 0; piece < pieces.count(); ++piece) {
    const Slot& slot = slots[piece % kSlots];
    if (caller_waits) {
      slot.moved.Drain();
    } else {
      keeping_up = keeping_up && HappensSoon(slot.moved, transfer.bytes);
    }
    const auto unload = [to = target + pieces.offset(piece), from = slot.block->UnorderedData(),
                         size = pieces.size(piece),
                         threads = keeping_up ? transfer.threads : nullptr] {
      CopyOnHost(to, from, size, threads);
    };
    keeping_up ? unload() : stream.Enqueue(unload);
    fetch(piece + kSlots);
  }
  if (!keeping_up) return stream.Record();
  std::ranges::for_each(slots, &Slot::ReturnToHost);
  return slots[(pieces.count() - 1) % kSlots].moved;
}

}  // namespace loden::internal

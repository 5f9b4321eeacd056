#include "loden/memory/copy.h"

#include <atomic>
#include <cstring>
#include <optional>

#include "loden/core/backend.h"
#include "loden/core/capture.h"
#include "loden/core/error.h"
#include "loden/memory/staging.h"

namespace loden {
namespace {

using internal::Transfer;

struct Traffic {
  void Add(size_t size) {
    copies.fetch_add(1, std::memory_order_relaxed);
    bytes.fetch_add(static_cast<int64_t>(size), std::memory_order_relaxed);
  }

  std::atomic<int64_t> copies = 0;
  std::atomic<int64_t> bytes = 0;
};
constinit Traffic uploads;
constinit Traffic downloads;

void CheckRange(const Allocation& allocation, size_t offset, size_t bytes) {
  LODEN_REQUIRE(offset <= allocation.size() && bytes <= allocation.size() - offset, kOutOfRange,
                bytes, " bytes at offset ", offset, " do not fit in an allocation of ",
                allocation.size());
}

bool SameBackend(Place a, Place b) { return a.backend_index() == b.backend_index(); }

const std::byte* ReadAt(const Stream& stream, const Allocation& from, size_t offset) {
  return static_cast<const std::byte*>(from.Read(stream)) + offset;
}

std::byte* WriteAt(const Stream& stream, Allocation& to, size_t offset) {
  return static_cast<std::byte*>(to.Write(stream)) + offset;
}

// For work that the host waits for, a stream that waits for nothing but the memory's producers.
// If the default stream is the only one, joining its queue saves a wait between two streams.
Stream StreamForHost(const Allocation& memory) {
  const Stream& usual = Stream::Default(memory.place());
  const bool is_producer = const_cast<Allocation&>(memory).log().Covers(usual.id(), Access::kWrite);
  return is_producer && !IsCapturing(usual) ? usual : Stream::Create(memory.place());
}

// Returns the event at which it ends, if it has recorded one.
std::optional<Event> QueueCopy(const Stream& stream, const Transfer& transfer, bool caller_waits) {
  const auto& [to, to_offset, from, from_offset, bytes, threads] = transfer;
  Backend& backend = stream.place().backend();
  const BackendTraits& traits = backend.traits();
  if (!SameBackend(from.space().owner(), stream.place())) {
    if (!traits.holds_data) return std::nullopt;
    RefuseIfCapturing(stream, "an upload from pageable memory: use PinnedAllocator's");
    internal::StageUpload(stream, transfer);
    uploads.Add(bytes);
    return std::nullopt;
  }
  if (!SameBackend(to.space().owner(), stream.place())) {
    RefuseIfCapturing(stream, "a download to pageable memory: use PinnedAllocator's");
    if (traits.holds_data && !traits.memory_is_on_host) {
      Event end = internal::StageDownload(stream, transfer, caller_waits);
      downloads.Add(bytes);
      return end;
    }
  }
  const std::byte* source = ReadAt(stream, from, from_offset);
  backend.Copy(stream.native(), WriteAt(stream, to, to_offset), to.place(), source, from.place(),
               bytes);
  if (from.place().is_cpu()) uploads.Add(bytes);
  if (to.place().is_cpu()) downloads.Add(bytes);
  return std::nullopt;
}

void CopyOn(const Stream& stream, const Transfer& transfer, bool caller_waits) {
  const std::optional<Event> end = QueueCopy(stream, transfer, caller_waits);
  Allocation& to = transfer.to;
  if (to.place().is_cpu()) {
    to.log().EndWriteAt(end ? *end : stream.Record());
    if (caller_waits) to.Write(Stream());  // Waits, and leaves the memory to the host alone.
  } else if (caller_waits) {
    stream.Synchronize();
  }
}

void Run(const Stream& stream, const Transfer& transfer) {
  const auto& [to, to_offset, from, from_offset, bytes, threads] = transfer;
  CheckRange(to, to_offset, bytes);
  CheckRange(from, from_offset, bytes);
  if (bytes == 0) return;
  LODEN_REQUIRE(
      &to != &from || to_offset + bytes <= from_offset || from_offset + bytes <= to_offset,
      kInvalidArgument, "the ranges of a copy overlap: ", bytes, " bytes at offsets ", from_offset,
      " and ", to_offset);
  const Allocation& on_device = to.place().is_cpu() ? from : to;
  if (!on_device.place().is_cpu() && SameBackend(stream.place(), on_device.place()))
    return CopyOn(stream, transfer, /*caller_waits=*/false);
  RefuseIfCapturing(stream, "a copy that the host or another back end does");
  if (!on_device.place().is_cpu())
    return CopyOn(StreamForHost(on_device), transfer, /*caller_waits=*/true);
  const std::byte* source = ReadAt(Stream(), from, from_offset);
  std::memcpy(WriteAt(Stream(), to, to_offset), source, bytes);
}

}  // namespace

void CopyBytes(const Stream& stream, Allocation& to, size_t to_offset, const Allocation& from,
               size_t from_offset, size_t bytes) {
  Run(stream, {to, to_offset, from, from_offset, bytes});
}

void CopyBytes(const Stream& stream, Allocation& to, size_t to_offset, const Allocation& from,
               size_t from_offset, size_t bytes, ThreadPool& threads) {
  Run(stream, {to, to_offset, from, from_offset, bytes, &threads});
}

TransferCounts CountTransfers() {
  return {uploads.copies, uploads.bytes, downloads.copies, downloads.bytes};
}

void FillBytes(const Stream& stream, Allocation& to, size_t offset, size_t bytes, uint8_t value) {
  CheckRange(to, offset, bytes);
  if (bytes == 0) return;
  const auto fill = [&](const Stream& on) {
    to.place().backend().Fill(on.native(), WriteAt(on, to, offset), value, bytes);
  };
  // A stream fills only its own device's memory.
  if (!stream.is_host() && stream.place() == to.place()) return fill(stream);
  RefuseIfCapturing(stream, "a fill of memory at another place");
  if (to.place().is_cpu()) {
    std::memset(WriteAt(Stream(), to, offset), value, bytes);
    return;
  }
  const Stream own = StreamForHost(to);
  fill(own);
  own.Synchronize();
}

}  // namespace loden

#include "loden/memory/copy.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "loden/core/backend.h"
#include "loden/core/error.h"
#include "loden/memory/default_allocator.h"

namespace loden {
namespace {

// Staging in pieces lets the first travel while the next is filled, and then be reused.
constexpr size_t kStagingBytes = size_t{32} << 20;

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

// Queues `work` on `stream` if that can reach `device`. Otherwise it uses a stream of its own, so
// that it waits for nothing but the memory's producers, and finishes before it returns.
template <typename Work>
void RunFor(Place device, const Stream& stream, Allocation& result, const Work& work) {
  if (SameBackend(stream.place(), device)) {
    work(stream);
    if (result.place().is_cpu()) result.log().EndWriteAt(stream.Record());
    return;
  }
  const Stream own = Stream::Create(device);
  work(own);
  if (result.place().is_cpu()) {
    result.Write(Stream());  // Waits, and leaves the memory to the host alone.
  } else {
    own.Synchronize();
  }
}

void QueueCopy(const Stream& stream, Allocation& to, size_t to_offset, const Allocation& from,
               size_t from_offset, size_t bytes) {
  const std::byte* source = ReadAt(stream, from, from_offset);
  stream.place().backend().Copy(stream.native(), WriteAt(stream, to, to_offset), to.place(), source,
                                from.place(), bytes);
  if (from.place().is_cpu()) uploads.Add(bytes);
  if (to.place().is_cpu()) downloads.Add(bytes);
}

void QueueStaged(const Stream& stream, Allocation& to, size_t to_offset, const Allocation& from,
                 size_t from_offset, size_t bytes) {
  if (!to.place().backend().traits().holds_data) return;
  for (size_t done = 0; done < bytes; done += kStagingBytes) {
    const size_t piece = std::min(kStagingBytes, bytes - done);
    const auto staging = PinnedAllocator(to.place())->Allocate(piece);
    CopyBytes(Stream(), *staging, 0, from, from_offset + done, piece);
    QueueCopy(stream, to, to_offset + done, *staging, 0, piece);
  }
}

}  // namespace

void CopyBytes(const Stream& stream, Allocation& to, size_t to_offset, const Allocation& from,
               size_t from_offset, size_t bytes) {
  CheckRange(to, to_offset, bytes);
  CheckRange(from, from_offset, bytes);
  if (bytes == 0) return;
  LODEN_REQUIRE(
      &to != &from || to_offset + bytes <= from_offset || from_offset + bytes <= to_offset,
      kInvalidArgument, "the ranges of a copy overlap: ", bytes, " bytes at offsets ", from_offset,
      " and ", to_offset);
  const Place device = to.place().is_cpu() ? from.place() : to.place();
  if (device.is_cpu()) {
    const std::byte* source = ReadAt(Stream(), from, from_offset);
    std::memcpy(WriteAt(Stream(), to, to_offset), source, bytes);
    return;
  }
  const auto queue = SameBackend(from.space().owner(), device) ? QueueCopy : QueueStaged;
  RunFor(device, stream, to,
         [&](const Stream& on) { queue(on, to, to_offset, from, from_offset, bytes); });
}

TransferCounts CountTransfers() {
  return {uploads.copies, uploads.bytes, downloads.copies, downloads.bytes};
}

void FillBytes(const Stream& stream, Allocation& to, size_t offset, size_t bytes, uint8_t value) {
  CheckRange(to, offset, bytes);
  if (bytes == 0) return;
  if (to.place().is_cpu()) {
    std::memset(WriteAt(Stream(), to, offset), value, bytes);
    return;
  }
  // A stream fills only its own device's memory.
  RunFor(to.place(), stream.place() == to.place() ? stream : Stream(), to, [&](const Stream& on) {
    to.place().backend().Fill(on.native(), WriteAt(on, to, offset), value, bytes);
  });
}

}  // namespace loden

#pragma once

// Copies between a device and memory that it cannot reach, in pieces through pinned blocks. Some
// pieces travel while the host copies others.

#include <cstddef>

#include "loden/core/stream.h"
#include "loden/core/thread_pool.h"
#include "loden/memory/allocation.h"

namespace loden {

// As in copy.h, with the host's share of a large transfer spread over `threads`.
void CopyBytes(const Stream& stream, Allocation& to, size_t to_offset, const Allocation& from,
               size_t from_offset, size_t bytes, ThreadPool& threads);

namespace internal {

struct Transfer {
  Allocation& to;
  size_t to_offset;
  const Allocation& from;
  size_t from_offset;
  size_t bytes;
  ThreadPool* threads = nullptr;
};

// From pageable memory or another back end's, which has been read when it returns.
void StageUpload(const Stream& stream, const Transfer& transfer);

// To pageable memory. Returns the event at which all has arrived. The calling thread does the
// host's share if `caller_waits` or the stream is keeping up, and otherwise leaves it in the queue.
Event StageDownload(const Stream& stream, const Transfer& transfer, bool caller_waits);

}  // namespace internal
}  // namespace loden

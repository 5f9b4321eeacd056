#pragma once

#include <cstddef>
#include <cstdint>

#include "loden/core/stream.h"
#include "loden/memory/allocation.h"

namespace loden {

// Copies between any two allocations, in order with every other use of them. The ranges must not
// overlap.
//
// If `stream` belongs to the back end of the device memory involved, the copy is queued there and
// the host goes on: a pageable source is staged through pinned memory, and the host later waits for
// a download alone, not for the work queued after it.
// Otherwise the call returns when it is done.
void CopyBytes(const Stream& stream, Allocation& to, size_t to_offset, const Allocation& from,
               size_t from_offset, size_t bytes);

// Totals since the process began, over all back ends.
struct TransferCounts {
  int64_t uploads;
  int64_t uploaded_bytes;
  int64_t downloads;
  int64_t downloaded_bytes;
};
TransferCounts CountTransfers();

// A memset, queued or not as a copy is.
void FillBytes(const Stream& stream, Allocation& to, size_t offset, size_t bytes, uint8_t value);

}  // namespace loden

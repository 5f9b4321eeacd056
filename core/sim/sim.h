#pragma once

// Controls for `sim`, a device that runs on the host so that device code can be tested without a
// GPU. Its devices have their own memory, each stream is a thread, and a checker watches all use of
// its memory. Everything here is thread-safe and covers all its devices.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "loden/core/stream.h"

namespace loden::sim {

// Totals since the process began. Subtract two readings to measure a stretch of code.
struct Counters {
  int64_t uploads = 0;
  int64_t uploaded_bytes = 0;
  int64_t downloads = 0;
  int64_t downloaded_bytes = 0;
  int64_t local_copies = 0;  // Within one device.
  int64_t peer_copies = 0;   // Between two.
  int64_t launches = 0;
  int64_t events = 0;
  int64_t stream_waits = 0;
  int64_t host_waits = 0;
  int64_t allocations = 0;   // Device and pinned, as the back end sees them: below any cache.
  int64_t device_bytes = 0;  // Held now.
  int64_t pinned_bytes = 0;

  friend Counters operator-(const Counters& after, const Counters& before);
  friend bool operator==(const Counters&, const Counters&) = default;
};

Counters ReadCounters();

// What the checker has found since the last call; it logs each finding too. It judges by the order
// that streams and events impose, not by timing, so a race is found even if it did no harm:
//   - two accesses to the same bytes, one of them a write, with no order between them;
//   - use of memory that is freed or was never allocated, and freeing memory that is in use;
//   - a read of device memory that nothing has written;
//   - device memory handed to the host as if it were host memory.
std::vector<std::string> TakeReports();

// Trouble to put a program through. Steps and waits count from 1, from when the options are set.
struct Options {
  // Bytes that each device has.
  size_t memory_limit = std::numeric_limits<size_t>::max();
  // Whether caches may reserve addresses, or must make do with separate blocks.
  bool virtual_memory = true;

  // Each piece of queued work is held up by a seeded random time of up to this.
  std::chrono::microseconds max_delay{0};
  uint64_t delay_seed = 0;

  // Makes the Nth step (an allocation, a copy or a launch) fail, and `failures - 1` more after it.
  int64_t fail_at_step = 0;
  int64_t failures = 1;
  // Skips the Nth wait, whether a stream's or the host's.
  int64_t drop_wait = 0;
};

class SimBackend;

// Sets the options for its lifetime.
class ScopedOptions {
 public:
  explicit ScopedOptions(const Options& options);
  ~ScopedOptions();
  ScopedOptions(const ScopedOptions&) = delete;
  ScopedOptions& operator=(const ScopedOptions&) = delete;

  // How many there have been, so that a test can try each in turn.
  int64_t steps() const;
  int64_t waits() const;

 private:
  SimBackend& sim_;
  Options outer_;
};

// Holds back the work that is queued on a stream from now on, until it is opened or destroyed.
class Gate {
 public:
  explicit Gate(const Stream& stream);
  ~Gate() { Open(); }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

  void Open();

 private:
  struct Latch;
  std::shared_ptr<Latch> latch_;
};

}  // namespace loden::sim

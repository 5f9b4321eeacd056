#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loden/core/backend.h"
#include "loden/core/sim/vector_clock.h"

namespace loden::sim {

// Finds misuse of memory from the order in which work is queued. It keeps, for every byte that sim
// owns, the last write and the reads since, and compares them with vector clocks. Not thread-safe.
class Checker {
 public:
  // Returns the new stream's number.
  size_t AddStream();

  // Ordering.
  VectorClock Record(size_t stream);
  void StreamWaited(size_t stream, const VectorClock& event);
  void HostWaited(const VectorClock& event);
  // Whether a poll succeeds is a matter of timing, so it excuses only the reuse of memory.
  void HostPolled(const VectorClock& event) { polled_.Join(event); }

  // The life of memory: from the back end, and within that from a cache.
  void Map(const void* data, size_t bytes, MemoryKind kind);
  void Unmap(const void* data, size_t bytes);
  void Acquire(const void* data, size_t bytes, bool for_host);
  void Release(const void* data, size_t bytes);

  // Its use.
  void Launch(size_t stream, std::string_view name, std::span<const MemoryAccess> accesses);
  void Copy(size_t stream, void* to, Place to_place, const void* from, Place from_place,
            size_t bytes);
  void HostAccess(const MemoryAccess& access);

  // Whether the byte is in device or pinned memory.
  bool Owns(const void* data) { return !Cover(data, 1).empty(); }

  std::vector<std::string> TakeReports() { return std::exchange(reports_, {}); }

 private:
  struct Operation {
    bool Precedes(const VectorClock& clock) const { return tick <= clock[stream]; }
    std::string Describe() const;

    size_t stream;
    uint64_t tick;
    std::string name;
  };

  enum class State : uint8_t { kUnwritten, kWritten, kFree };

  // A run of bytes with one history.
  struct Span {
    // Keeps only the latest of each stream.
    void AddRead(const Operation& read);
    // An operation that `clock` does not come after, and that conflicts with `access`.
    const Operation* Conflict(const VectorClock& clock, Access access) const;

    uintptr_t end;
    MemoryKind kind;
    State state;
    std::optional<Operation> write = {};
    std::vector<Operation> reads = {};
  };
  using Spans = std::map<uintptr_t, Span>;

  // One side of a copy, in host memory that sim does not own.
  struct PageableUse {
    MemoryAccess access;
    Operation copy;
  };

  // The spans within the range, after cutting those that cross its ends.
  std::ranges::subrange<Spans::iterator> Cover(const void* data, size_t bytes);
  Spans::iterator CutAt(uintptr_t address);

  Operation Begin(size_t stream, std::string_view name);
  void Touch(const Operation& operation, const MemoryAccess& access, bool may_be_unwritten = false);
  void TouchHostSide(const Operation& copy, const MemoryAccess& access);
  const Operation* PageableConflict(const VectorClock& clock, const MemoryAccess& access);
  void Report(std::string_view problem, const void* data, size_t bytes, const std::string& detail);

  std::vector<VectorClock> streams_;
  VectorClock waited_;  // What the host has waited for, which all later work comes after.
  VectorClock polled_;  // That, and what it has seen to be done.
  Spans spans_;
  std::vector<PageableUse> pageable_uses_;
  std::vector<std::string> reports_;
};

}  // namespace loden::sim

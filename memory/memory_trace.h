#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "loden/memory/allocator.h"

namespace loden {

// A file in Chrome's trace format, which Perfetto draws as memory over time. It holds a counter
// for each memory space, an "allocate" and a "free" event for each allocation, and a span for each
// MemoryScope. Events are written as they happen. Thread-safe; a child of fork() adds nothing.
class MemoryTrace {
 public:
  // Throws if the file cannot be made.
  explicit MemoryTrace(const std::string& path);
  ~MemoryTrace();
  MemoryTrace(const MemoryTrace&) = delete;
  MemoryTrace& operator=(const MemoryTrace&) = delete;

  // Completes the file, and throws if any of it could not be written. Later events are ignored.
  void Close();
  void CloseOrLog() noexcept;

  // For TraceAllocator. Returns the allocation's id.
  uint64_t Allocated(const Allocator& source, size_t bytes);
  void Freed(const Allocator& source, uint64_t id, size_t bytes);

  // For MemoryScope: the time in microseconds, and a span that goes to every open trace.
  static double Now();
  static void ScopeEnded(const std::string& name, double began);

 private:
  class File;

  std::unique_ptr<File> file_;
};

}  // namespace loden

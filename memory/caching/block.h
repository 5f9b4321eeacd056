#pragma once

#include <cstddef>
#include <cstdint>

#include "loden/core/event.h"

namespace loden::internal {

class Heap;
class Segment;

// A run of bytes in a segment. The record is kept apart, as the host cannot write in device memory.
struct alignas(64) Block {
  std::byte* end() const { return data + size; }
  bool UsableOn(StreamId user) const { return stream == user || stream == StreamId::kHost; }

  std::byte* data;
  size_t size;
  Heap* heap;
  // The stream that may be using it, or kHost for none.
  StreamId stream = StreamId::kHost;
  Block* next = nullptr;  // In whichever list holds it.
  int size_class = 0;
  bool free = false;  // In a FreeIndex, as opposed to in use or in a cache.
  uint8_t tier = 0;

  Block* previous = nullptr;  // In a FreeIndex's list.
  Block* below = nullptr;     // Neighbours by address.
  Block* above = nullptr;
  Segment* segment = nullptr;
  uint64_t freed_at = 0;  // Counts frees, to compare with a point in `stream`.
};

}  // namespace loden::internal

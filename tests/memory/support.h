#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "loden/memory/allocators/caching_allocator.h"
#include "loden/memory/allocators/system_allocator.h"
#include "loden/memory/copy.h"
#include "loden/tests/core/support.h"

namespace loden::test {

using Bytes = std::vector<uint8_t>;

inline std::shared_ptr<Allocator> System(MemorySpace space = {}) {
  return std::make_shared<SystemAllocator>(space);
}

inline std::shared_ptr<Allocator> Cache(MemorySpace space = {}) {
  return std::make_shared<CachingAllocator>(System(space));
}

inline uintptr_t AddressOf(const std::shared_ptr<Allocation>& allocation) {
  return reinterpret_cast<uintptr_t>(allocation->UnorderedData());
}

// A kernel that sets every byte. Unlike FillBytes, it writes pinned memory from the device.
inline void LaunchFill(const Stream& stream, Allocation& allocation, uint8_t value) {
  auto* data = static_cast<uint8_t*>(allocation.Write(stream));
  const size_t size = allocation.size();
  Launch(stream, "fill", {{data, size, Access::kWrite}}, [=] { std::fill_n(data, size, value); });
}

// A kernel that declares a read of every byte.
inline void LaunchRead(const Stream& stream, const Allocation& allocation) {
  Launch(stream, "read", {{allocation.Read(stream), allocation.size(), Access::kRead}});
}

inline Bytes Download(const Allocation& allocation, size_t offset, size_t size) {
  Bytes bytes(size);
  CopyBytes(Stream(), *WrapMemory(bytes.data(), size, Place(), Stream(), nullptr), 0, allocation,
            offset, size);
  return bytes;
}

inline Bytes Download(const Allocation& allocation) {
  return Download(allocation, 0, allocation.size());
}

// Whether every byte is `value`. It prints no megabytes when it fails, as a matcher would.
inline bool Holds(const Allocation& allocation, uint8_t value) {
  return Download(allocation) == Bytes(allocation.size(), value);
}

}  // namespace loden::test

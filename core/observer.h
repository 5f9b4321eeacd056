#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace loden {

struct NativeStream;

enum class Access : uint8_t {
  kRead,
  kWrite,  // May read too.
};

struct MemoryAccess {
  const void* data;
  size_t bytes;
  Access access;
};

// Hears what the layers above do with a back end's memory. That is how `sim` checks them.
// Thread-safe. It ignores addresses that its back end did not allocate.
class Observer {
 public:
  virtual ~Observer() = default;

  // Just before a kernel is queued.
  virtual void OnLaunch(NativeStream stream, std::string_view name,
                        std::span<const MemoryAccess> accesses) = 0;
  // The host is about to touch memory that a stream has used.
  virtual void OnHostAccess(const MemoryAccess& access) = 0;
  // An allocator hands out part of a larger block, for the host or for a stream.
  virtual void OnAcquire(const void* data, size_t bytes, bool for_host) = 0;
  // It takes the part back, or holds it spare. Work queued earlier may still be using it.
  virtual void OnRelease(const void* data, size_t bytes) = 0;
};

// Calls OnHostAccess for every back end in use that has an observer.
void ObserveHostAccess(const MemoryAccess& access);

}  // namespace loden

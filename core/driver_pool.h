#pragma once

// A driver's own stream-ordered allocator. Programs use DriverPoolAllocator.

#include <cstddef>
#include <memory>

#include "loden/core/backend.h"

namespace loden {

// Thread-safe. Its streams are on its device, and are not being captured.
class DevicePool {
 public:
  // Called only when every block has been freed, and the streams have got past those frees.
  virtual ~DevicePool() = default;

  // For `bytes` above zero, aligned as by Backend::Allocate. Work that comes after this point in
  // the stream may use the block. Returns null when memory has run out.
  virtual void* Allocate(NativeStream stream, size_t bytes) = 0;
  // The block is free once the stream gets to this point. Its reuse makes no other stream wait.
  virtual void Free(NativeStream stream, void* data, size_t bytes) noexcept = 0;
  // Gives back the spare memory whose frees the host has waited for. Until then it is kept.
  virtual void Trim() = 0;

  struct Reserved {
    size_t bytes;
    size_t peak_bytes;
  };
  virtual Reserved reserved() const = 0;
};

class DriverPool {
 public:
  virtual ~DriverPool() = default;

  // A new pool, so that the settings of the embedder's stay as they are. Null if the device has
  // none.
  virtual std::unique_ptr<DevicePool> Open(int device) = 0;
};

}  // namespace loden

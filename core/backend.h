#pragma once

// What a device must provide: bytes and ordering. Caching, mirroring and automatic waits are
// written once above this interface. Programs use Stream and Allocator, not a Backend.
//
// A plugin adds a back end with one line:
//   LODEN_REGISTER(loden::BackendRegistry(), "name", &MakeMyBackend);

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "loden/core/observer.h"
#include "loden/core/place.h"
#include "loden/core/registry.h"
#include "loden/core/virtual_memory.h"

namespace loden {

enum class MemoryKind : uint8_t {
  kDevice,  // The device's own memory; for the CPU, ordinary host memory.
  kPinned,  // Host memory that all the back end's devices can copy to and from, and kernels write.
};

// Backend::Allocate aligns to at least this many bytes.
inline constexpr size_t kBackendAlignment = 256;

// A back end's own handles, such as a cudaStream_t and a cudaEvent_t.
struct NativeStream {
  int device = 0;
  void* handle = nullptr;
};
struct NativeEvent {
  int device = 0;
  void* handle = nullptr;
};

class DriverPool;
class InterProcess;

struct BackendTraits {
  // Whose kernels it runs, if not those registered under its own name. A back end that names
  // "sim" gets its launches through Enqueue.
  std::string_view borrows_kernels_of = {};
  // Its device addresses are the process's own, so AddressSanitizer can watch them.
  bool memory_is_on_host = false;
  bool survives_fork = false;
  // False if its memory is only pretence, and not worth caching or uploading to.
  bool holds_data = true;
};

// Every method is thread-safe, and throws Error if the device fails. A back end is made at the
// first use of its name and never destroyed.
class Backend {
 public:
  explicit Backend(BackendTraits traits = {}) : traits_(traits) {}
  virtual ~Backend() = default;

  const BackendTraits& traits() const { return traits_; }

  // Zero if there is no driver or no hardware.
  virtual int DeviceCount() = 0;

  // For `bytes` above zero. Returns null when memory has run out.
  virtual void* Allocate(int device, MemoryKind kind, size_t bytes) = 0;
  // Called only when no queued work uses the block, perhaps while the process exits.
  virtual void Free(int device, MemoryKind kind, void* data, size_t bytes) noexcept = 0;

  // A stream runs its work in order, and in no order with any other stream.
  virtual NativeStream CreateStream(int device) = 0;
  // Does not wait for the stream's work, nor cancel it.
  virtual void DestroyStream(NativeStream stream) noexcept = 0;
  virtual void Synchronize(NativeStream stream) = 0;

  // Events are pooled, and never destroyed. Recording one again leaves earlier waits as they were.
  virtual NativeEvent CreateEvent(int device) = 0;
  // The event and the stream are on one device.
  virtual void Record(NativeEvent event, NativeStream stream) = 0;
  // Makes the stream's later work wait, without blocking the host. The devices may differ.
  virtual void Wait(NativeStream stream, NativeEvent event) = 0;
  virtual bool IsDone(NativeEvent event) = 0;
  virtual void Synchronize(NativeEvent event) = 0;

  // Queues a copy between ranges that do not overlap. Each place is the CPU or one of this back
  // end's devices. It may block if host memory is not pinned.
  virtual void Copy(NativeStream stream, void* to, Place to_place, const void* from,
                    Place from_place, size_t bytes) = 0;
  // Queues a memset of device memory.
  virtual void Fill(NativeStream stream, void* data, uint8_t value, size_t bytes) = 0;
  // Queues host code that does not throw and does not call the back end.
  virtual void Enqueue(NativeStream stream, std::function<void()> task) = 0;

  // Optional: lets a cache keep one growing heap instead of many segments.
  virtual std::unique_ptr<VirtualRange> ReserveAddresses(int /*device*/, size_t /*bytes*/) {
    return nullptr;
  }
  // Optional: the driver's own stream-ordered allocator.
  virtual DriverPool* driver_pool() { return nullptr; }
  // Optional: handles by which another process opens this one's memory and events.
  virtual InterProcess* inter_process() { return nullptr; }
  // Optional: whether the stream's work is being recorded into a graph, and not run.
  virtual bool IsCapturing(NativeStream /*stream*/) { return false; }
  // Optional: asks to be told how memory is used.
  virtual Observer* observer() { return nullptr; }

 private:
  BackendTraits traits_;
};

using BackendFactory = std::unique_ptr<Backend> (*)();

Registry<BackendFactory>& BackendRegistry();

}  // namespace loden

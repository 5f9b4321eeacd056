#include "loden/core/cpu/cpu_backend.h"

#include <cstring>

#include "loden/core/cpu/host_memory.h"
#include "loden/core/synchronous_backend.h"

namespace loden {
namespace {

class CpuBackend final : public SynchronousBackend {
 public:
  CpuBackend() : SynchronousBackend({.memory_is_on_host = true, .survives_fork = true}) {}

  void* Allocate(int /*device*/, MemoryKind /*kind*/, size_t bytes) override {
    return AllocateHostMemory(bytes);
  }
  void Free(int /*device*/, MemoryKind /*kind*/, void* data, size_t bytes) noexcept override {
    FreeHostMemory(data, bytes);
  }
  std::unique_ptr<VirtualRange> ReserveAddresses(int /*device*/, size_t bytes) override {
    return ReserveHostAddresses(bytes);
  }

  void Copy(NativeStream /*stream*/, void* to, Place /*to_place*/, const void* from,
            Place /*from_place*/, size_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void Fill(NativeStream /*stream*/, void* data, uint8_t value, size_t bytes) override {
    std::memset(data, value, bytes);
  }
  void Enqueue(NativeStream /*stream*/, std::function<void()> task) override { task(); }
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend() { return std::make_unique<CpuBackend>(); }

}  // namespace loden

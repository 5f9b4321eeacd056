#include "loden/core/meta/meta_backend.h"

#include "loden/core/cpu/host_memory.h"
#include "loden/core/error.h"
#include "loden/core/synchronous_backend.h"

namespace loden {
namespace {

class MetaBackend final : public SynchronousBackend {
 public:
  MetaBackend()
      : SynchronousBackend(
            {.borrows_kernels_of = "sim", .survives_fork = true, .holds_data = false}) {}

  void* Allocate(int /*device*/, MemoryKind kind, size_t bytes) override {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): aligned, not null, and never followed.
    return kind == MemoryKind::kPinned ? AllocateHostMemory(bytes)
                                       : reinterpret_cast<void*>(kBackendAlignment);
  }
  void Free(int /*device*/, MemoryKind kind, void* data, size_t bytes) noexcept override {
    if (kind == MemoryKind::kPinned) FreeHostMemory(data, bytes);
  }

  void Copy(NativeStream /*stream*/, void* /*to*/, Place to_place, const void* /*from*/,
            Place /*from_place*/, size_t /*bytes*/) override {
    LODEN_REQUIRE(!to_place.is_cpu(), kDataDependent, "a tensor on meta has a shape but no values");
  }
  void Fill(NativeStream /*stream*/, void* /*data*/, uint8_t /*value*/, size_t /*bytes*/) override {
  }
  void Enqueue(NativeStream /*stream*/, std::function<void()> /*task*/) override {}
};

}  // namespace

std::unique_ptr<Backend> MakeMetaBackend() { return std::make_unique<MetaBackend>(); }

}  // namespace loden

// A whole back end, written with public headers alone. It runs the per-thread code that kernels
// have for `sim`, but for one operator, for which it has a kernel of its own.

#include <cstring>
#include <new>

#include "loden/core/synchronous_backend.h"
#include "loden/framework/creation.h"
#include "loden/framework/operators/registration.h"

namespace toy {
namespace {

using loden::MemoryKind;
using loden::NativeStream;

class Backend final : public loden::SynchronousBackend {
 public:
  Backend() : SynchronousBackend({.borrows_kernels_of = "sim", .memory_is_on_host = true}) {}

  void* Allocate(int /*device*/, MemoryKind /*kind*/, size_t bytes) override {
    return operator new(bytes, kAlignment, std::nothrow);
  }
  void Free(int /*device*/, MemoryKind /*kind*/, void* data, size_t /*bytes*/) noexcept override {
    operator delete(data, kAlignment);
  }
  void Copy(NativeStream /*stream*/, void* to, loden::Place /*to_place*/, const void* from,
            loden::Place /*from_place*/, size_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void Fill(NativeStream /*stream*/, void* data, uint8_t value, size_t bytes) override {
    std::memset(data, value, bytes);
  }
  void Enqueue(NativeStream /*stream*/, std::function<void()> task) override { task(); }

 private:
  static constexpr std::align_val_t kAlignment{loden::kBackendAlignment};
};

std::unique_ptr<loden::Backend> MakeBackend() { return std::make_unique<Backend>(); }
LODEN_REGISTER(loden::BackendRegistry(), "toy", &MakeBackend);

template <typename T>
loden::DenseTensor Step(const loden::Context& ctx, const loden::DenseTensor& x) {
  return loden::Zeros(ctx, x.shape());
}
LODEN_REGISTER_KERNEL(loden::KernelName("zenith::step", "toy"), Step, loden::TypeList<float>, "x");

}  // namespace
}  // namespace toy

#include "loden/core/cuda/internal/pool.h"

#include <cstdint>
#include <limits>

#include "loden/core/cuda/internal/calls.h"
#include "loden/core/cuda/internal/peers.h"

namespace loden::cuda {
namespace {

cudaMemLocation LocationOf(int device) {
  cudaMemLocation location = {};
  location.type = cudaMemLocationTypeDevice;
  location.id = device;
  return location;
}

class Pool final : public DevicePool {
 public:
  explicit Pool(int device) : device_(device) {
    size_t free = 0;
    LODEN_CUDA_CHECK(cudaMemGetInfo(&free, &device_bytes_));
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = LocationOf(device);
    LODEN_CUDA_CHECK(cudaMemPoolCreate(&pool_, &properties));
  }
  ~Pool() override {
    Release(device_, [&] { LODEN_CUDA_CHECK(cudaMemPoolDestroy(pool_)); });
  }

  void Configure() {
    // By default the pool gives its spare memory back at every synchronisation.
    uint64_t kept = std::numeric_limits<uint64_t>::max();
    LODEN_CUDA_CHECK(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept));
    int off = 0;
    LODEN_CUDA_CHECK(
        cudaMemPoolSetAttribute(pool_, cudaMemPoolReuseAllowInternalDependencies, &off));
    for (const int peer : PeersOf(device_)) {
      const cudaMemAccessDesc access = {LocationOf(peer), cudaMemAccessFlagsProtReadWrite};
      Succeeded(cudaMemPoolSetAccess(pool_, &access, 1));
    }
  }

  void* Allocate(NativeStream stream, size_t bytes) override {
    if (bytes > device_bytes_) return nullptr;
    const OutsideCapture scope(device_);
    void* data = nullptr;
    try {
      LODEN_CUDA_CHECK(cudaMallocFromPoolAsync(&data, bytes, pool_, Handle(stream)));
    } catch (const OutOfMemory&) {
      return nullptr;
    }
    return data;
  }

  void Free(NativeStream stream, void* data, size_t /*bytes*/) noexcept override {
    Release(device_, [&] { LODEN_CUDA_CHECK(cudaFreeAsync(data, Handle(stream))); });
  }

  void Trim() override {
    const OutsideCapture scope(device_);
    LODEN_CUDA_CHECK(cudaMemPoolTrimTo(pool_, 0));
  }

  Reserved reserved() const override {
    const OutsideCapture scope(device_);
    return {Read(cudaMemPoolAttrReservedMemCurrent), Read(cudaMemPoolAttrReservedMemHigh)};
  }

 private:
  uint64_t Read(cudaMemPoolAttr attribute) const {
    uint64_t value = 0;
    LODEN_CUDA_CHECK(cudaMemPoolGetAttribute(pool_, attribute, &value));
    return value;
  }

  const int device_;
  size_t device_bytes_ = 0;
  cudaMemPool_t pool_ = nullptr;
};

}  // namespace

std::unique_ptr<DevicePool> OpenPool(int device) {
  const OutsideCapture scope(device);
  int supported = 0;
  LODEN_CUDA_CHECK(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, device));
  if (supported == 0) return nullptr;
  auto pool = std::make_unique<Pool>(device);
  pool->Configure();
  return pool;
}

}  // namespace loden::cuda

#include "loden/core/cuda/internal/address_range.h"

#include <cuda.h>
#include <cudaTypedefs.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "loden/core/cuda/internal/calls.h"
#include "loden/core/cuda/internal/peers.h"

namespace loden::cuda {
namespace {

constexpr size_t kPageBytes = VirtualRange::kPageBytes;

// The driver maps and unmaps only whole chunks, at a cost for each that hardly depends on its size.
// A chunk is given back when the last of its pages is.
constexpr size_t kMaxChunkBytes = 8 * kPageBytes;

// Linking libcuda would keep the plugin from loading on a machine with no driver.
template <typename Function>
Function EntryPoint(const char* name) {
  constexpr unsigned kVersion = 12000;
  void* function = nullptr;
  LODEN_CUDA_CHECK(cudaGetDriverEntryPointByVersion(name, &function, kVersion, cudaEnableDefault));
  LODEN_REQUIRE(function != nullptr, kDevice, "the CUDA driver has no ", name);
  return reinterpret_cast<Function>(function);
}

#define LODEN_ENTRY_POINT(name, version) EntryPoint<PFN_##name##_v##version>(#name)
struct Driver {
  PFN_cuGetErrorName_v6000 error_name = LODEN_ENTRY_POINT(cuGetErrorName, 6000);
  PFN_cuDeviceGetAttribute_v2000 attribute = LODEN_ENTRY_POINT(cuDeviceGetAttribute, 2000);
  PFN_cuMemGetAllocationGranularity_v10020 granularity =
      LODEN_ENTRY_POINT(cuMemGetAllocationGranularity, 10020);
  PFN_cuMemAddressReserve_v10020 reserve = LODEN_ENTRY_POINT(cuMemAddressReserve, 10020);
  PFN_cuMemAddressFree_v10020 unreserve = LODEN_ENTRY_POINT(cuMemAddressFree, 10020);
  PFN_cuMemCreate_v10020 create = LODEN_ENTRY_POINT(cuMemCreate, 10020);
  PFN_cuMemRelease_v10020 release = LODEN_ENTRY_POINT(cuMemRelease, 10020);
  PFN_cuMemMap_v10020 map = LODEN_ENTRY_POINT(cuMemMap, 10020);
  PFN_cuMemUnmap_v10020 unmap = LODEN_ENTRY_POINT(cuMemUnmap, 10020);
  PFN_cuMemSetAccess_v10020 set_access = LODEN_ENTRY_POINT(cuMemSetAccess, 10020);
};
#undef LODEN_ENTRY_POINT

const Driver& TheDriver() {
  static const Driver kDriver;
  return kDriver;
}

void Check(CUresult status, std::string_view call) {
  if (status == CUDA_SUCCESS) return;
  const char* name = nullptr;
  TheDriver().error_name(status, &name);
  const std::string message = StrCat(call, " failed with ", name ? name : "an unknown status");
  if (status == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory(message);
  throw Error(ErrorCode::kDevice, message);
}

// Unlike the runtime's calls, the driver's do not give a new thread its context.
void BindContext() { LODEN_CUDA_CHECK(cudaFree(nullptr)); }

bool Has(int device, CUdevice_attribute attribute) {
  int value = 0;
  return TheDriver().attribute(&value, attribute, device) == CUDA_SUCCESS && value != 0;
}

CUmemLocation LocationOf(int device) {
  CUmemLocation location = {};
  location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  location.id = device;
  return location;
}

CUmemAllocationProp PropertiesOf(int device) {
  CUmemAllocationProp properties = {};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = LocationOf(device);
  // Network cards can then reach it, as they can what cudaMalloc gives.
  properties.allocFlags.gpuDirectRDMACapable =
      Has(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) ? 1 : 0;
  return properties;
}

// The device itself comes first.
std::vector<CUmemAccessDesc> UsersOf(int device) {
  std::vector<CUmemAccessDesc> users = {{LocationOf(device), CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
  for (const int peer : PeersOf(device))
    users.push_back({LocationOf(peer), CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  return users;
}

// So that a hopeless request does not first take all the memory that others might want.
bool MayFit(size_t bytes) {
  if (bytes <= 16 * kMaxChunkBytes) return true;
  size_t free = 0;
  size_t total = 0;
  LODEN_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return bytes <= free + 2 * kMaxChunkBytes;  // The chunks at its ends may be there already.
}

class DeviceRange final : public VirtualRange {
 public:
  DeviceRange(int device, const CUmemAllocationProp& properties, std::vector<CUmemAccessDesc> users,
              CUdeviceptr base, size_t bytes)
      : device_(device),
        properties_(properties),
        users_(std::move(users)),
        base_(base),
        bytes_(bytes) {}

  ~DeviceRange() override {
    Release(device_, [&] {
      BindContext();
      Check(TheDriver().unreserve(base_, bytes_), "cuMemAddressFree");
    });
  }

  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers.
  std::byte* data() const override { return reinterpret_cast<std::byte*>(base_); }

  bool Commit(size_t offset, size_t bytes) override {
    const OutsideCapture scope(device_);
    BindContext();
    if (!MayFit(bytes)) return false;
    size_t done = 0;
    try {
      while (done < bytes) done += CommitSome(offset + done, bytes - done);
    } catch (const Error& error) {
      Decommit(offset, done);
      if (error.code() == ErrorCode::kOutOfMemory) return false;
      throw;
    }
    return true;
  }

  void Decommit(size_t offset, size_t bytes) noexcept override {
    if (bytes == 0) return;
    Release(device_, [&] {
      BindContext();
      const size_t end = offset + bytes;
      for (auto next = chunks_.upper_bound(offset);
           next != chunks_.end() && next->second.begin < end;) {
        auto& [chunk_end, chunk] = *next;
        chunk.committed -= std::min(end, chunk_end) - std::max(offset, chunk.begin);
        if (chunk.committed > 0) {
          ++next;
          continue;
        }
        Check(TheDriver().unmap(base_ + chunk.begin, chunk_end - chunk.begin), "cuMemUnmap");
        next = chunks_.erase(next);
      }
    });
  }

 private:
  struct Chunk {
    size_t begin;
    size_t committed;
  };

  // Commits the first bytes of the range, within one chunk, and returns how many.
  size_t CommitSome(size_t offset, size_t bytes) {
    const auto next = chunks_.upper_bound(offset);
    if (next != chunks_.end() && next->second.begin <= offset) {
      bytes = std::min(bytes, next->first - offset);
      next->second.committed += bytes;
      return bytes;
    }
    bytes = std::min(bytes, kMaxChunkBytes);
    if (next != chunks_.end()) bytes = std::min(bytes, next->second.begin - offset);
    Map(base_ + offset, bytes);
    chunks_.emplace_hint(next, offset + bytes, Chunk{offset, bytes});
    return bytes;
  }

  void Map(CUdeviceptr address, size_t bytes) const {
    CUmemGenericAllocationHandle memory = 0;
    Check(TheDriver().create(&memory, bytes, &properties_, 0), "cuMemCreate");
    const CUresult mapped = TheDriver().map(address, bytes, 0, memory, 0);
    TheDriver().release(memory);  // The mapping keeps it.
    Check(mapped, "cuMemMap");
    if (const CUresult opened = TheDriver().set_access(address, bytes, users_.data(), 1)) {
      TheDriver().unmap(address, bytes);
      Check(opened, "cuMemSetAccess");
    }
    // A peer that is refused, as past the hardware's limit, gets its copies through the host.
    for (size_t peer = 1; peer < users_.size(); ++peer)
      TheDriver().set_access(address, bytes, &users_[peer], 1);
  }

  const int device_;
  const CUmemAllocationProp properties_;
  const std::vector<CUmemAccessDesc> users_;
  const CUdeviceptr base_;
  const size_t bytes_;
  std::map<size_t, Chunk> chunks_;  // By the offset of their ends.
};

}  // namespace

std::unique_ptr<VirtualRange> ReserveDeviceAddresses(int device, size_t bytes) {
  const OutsideCapture scope(device);
  BindContext();
  if (!Has(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) return nullptr;
  const CUmemAllocationProp properties = PropertiesOf(device);
  size_t granule = 0;
  Check(TheDriver().granularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
        "cuMemGetAllocationGranularity");
  if (kPageBytes % granule != 0) return nullptr;
  std::vector<CUmemAccessDesc> users = UsersOf(device);
  CUdeviceptr base = 0;
  if (TheDriver().reserve(&base, bytes, kPageBytes, 0, 0) != CUDA_SUCCESS) return nullptr;
  return std::make_unique<DeviceRange>(device, properties, std::move(users), base, bytes);
}

}  // namespace loden::cuda

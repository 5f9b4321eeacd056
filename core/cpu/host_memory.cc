#include "loden/core/cpu/host_memory.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "loden/core/arithmetic.h"
#include "loden/core/backend.h"

namespace loden {
namespace {

constexpr size_t kHugePage = VirtualRange::kPageBytes;
constexpr size_t kPage = 4096;

// Starts on a huge-page boundary, by mapping too much and cutting off the ends.
std::byte* Map(size_t bytes, int protection) {
  void* mapped = mmap(nullptr, bytes + kHugePage, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  std::byte* data = AlignUp(mapped, kHugePage);
  const size_t head = data - static_cast<std::byte*>(mapped);
  if (head > 0) munmap(mapped, head);
  munmap(data + bytes, kHugePage - head);
  return data;
}

class HostRange final : public VirtualRange {
 public:
  HostRange(std::byte* data, size_t bytes) : data_(data), bytes_(bytes) {}
  ~HostRange() override { munmap(data_, bytes_); }

  std::byte* data() const override { return data_; }

  bool Commit(size_t offset, size_t bytes) override {
    if (mprotect(data_ + offset, bytes, PROT_READ | PROT_WRITE) != 0) {
      Decommit(offset, bytes);  // It may have got part of the way.
      return false;
    }
    madvise(data_ + offset, bytes, MADV_HUGEPAGE);
    return true;
  }

  // A fresh mapping gives back the pages and the kernel's account of them.
  void Decommit(size_t offset, size_t bytes) noexcept override {
    std::ignore =
        mmap(data_ + offset, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  }

 private:
  std::byte* data_;
  size_t bytes_;
};

}  // namespace

void* AllocateHostMemory(size_t bytes) {
  if (bytes < kHugePage) {
    void* data = nullptr;
    return posix_memalign(&data, kBackendAlignment, bytes) == 0 ? data : nullptr;
  }
  std::byte* data = Map(RoundUp(bytes, kPage), PROT_READ | PROT_WRITE);
  if (data != nullptr) madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

void FreeHostMemory(void* data, size_t bytes) noexcept {
  if (bytes < kHugePage) return std::free(data);
  munmap(data, bytes);
}

std::unique_ptr<VirtualRange> ReserveHostAddresses(size_t bytes) {
  std::byte* data = Map(bytes, PROT_NONE);
  return data == nullptr ? nullptr : std::make_unique<HostRange>(data, bytes);
}

}  // namespace loden

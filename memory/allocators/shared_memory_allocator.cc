#include "loden/memory/allocators/shared_memory_allocator.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>

#include "loden/core/arithmetic.h"
#include "loden/core/error.h"
#include "loden/core/fork.h"

namespace loden {
namespace {

std::string LastSystemError() { return std::generic_category().message(errno); }

size_t PageBytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

// The kernel grants shared memory of any size, and kills the process when it is touched.
bool FitsInMachine(size_t bytes) {
  struct sysinfo machine{};
  return sysinfo(&machine) != 0 || bytes / machine.mem_unit <= machine.totalram + machine.totalswap;
}

void* MapFile(int fd, size_t offset, size_t bytes) {
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, static_cast<off_t>(offset));
}

// Those of every SharedMemoryAllocator.
struct Blocks {
  struct Block {
    int fd;
    size_t size;
  };

  ForkSafeMutex mutex;
  std::map<const std::byte*, Block, std::greater<>> by_falling_address;
};

Blocks& AllBlocks() {
  static auto* blocks = new Blocks;
  return *blocks;
}

}  // namespace

DirectAllocator::Grant SharedMemoryAllocator::Obtain(size_t bytes, size_t alignment,
                                                     const Stream& /*stream*/) {
  const size_t size = bytes + AlignmentSlack(alignment, PageBytes());
  if (!FitsInMachine(size)) return {};
  const int fd = memfd_create("loden", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  LODEN_REQUIRE(fd >= 0, kFailedPrecondition, "cannot make shared memory: ", LastSystemError());
  // Sealed, so that no other process can shrink it under this one.
  const bool sized = ftruncate(fd, static_cast<off_t>(size)) == 0 &&
                     fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0;
  void* mapped = sized ? MapFile(fd, 0, size) : MAP_FAILED;
  if (mapped == MAP_FAILED) {
    close(fd);
    return {};
  }
  auto* base = static_cast<std::byte*>(mapped);
  const std::lock_guard lock(AllBlocks().mutex);
  AllBlocks().by_falling_address[base] = {fd, size};
  return {AlignUp(base, alignment), [base, size, fd] {
            const std::lock_guard freeing(AllBlocks().mutex);
            AllBlocks().by_falling_address.erase(base);
            munmap(base, size);
            close(fd);
          }};
}

SharedMemoryHandle SharedMemoryAllocator::HandleOf(const Allocation& allocation) const {
  const std::optional<SharedMemoryHandle> handle = FindSharedMemory(allocation);
  LODEN_REQUIRE(handle, kInvalidArgument,
                "the allocation does not come from a SharedMemoryAllocator");
  return *handle;
}

std::optional<SharedMemoryHandle> FindSharedMemory(const Allocation& allocation) {
  if (!allocation.place().is_cpu()) return std::nullopt;
  const auto* data = static_cast<const std::byte*>(allocation.UnorderedData());
  Blocks& blocks = AllBlocks();
  const std::lock_guard lock(blocks.mutex);
  const auto found = blocks.by_falling_address.lower_bound(data);
  if (found == blocks.by_falling_address.end()) return std::nullopt;
  const auto& [base, block] = *found;
  if (data + allocation.size() > base + block.size) return std::nullopt;
  return SharedMemoryHandle{block.fd, static_cast<size_t>(data - base), allocation.size()};
}

std::shared_ptr<Allocation> MapSharedMemory(const SharedMemoryHandle& handle) {
  struct stat file{};
  LODEN_REQUIRE(fstat(handle.fd, &file) == 0, kInvalidArgument, "cannot map descriptor ", handle.fd,
                ": ", LastSystemError());
  const auto file_size = static_cast<size_t>(file.st_size);
  LODEN_REQUIRE(handle.offset <= file_size && handle.size <= file_size - handle.offset, kOutOfRange,
                handle.size, " bytes at offset ", handle.offset, " do not fit in shared memory of ",
                file_size);
  const size_t skipped = handle.offset % PageBytes();
  const size_t size = std::max<size_t>(skipped + handle.size, 1);
  void* mapped = MapFile(handle.fd, handle.offset - skipped, size);
  LODEN_REQUIRE(mapped != MAP_FAILED, kFailedPrecondition, "cannot map descriptor ", handle.fd,
                ": ", LastSystemError());
  return WrapMemory(static_cast<std::byte*>(mapped) + skipped, handle.size, Place(), Stream(),
                    [mapped, size] { munmap(mapped, size); });
}

}  // namespace loden

// Both processes allocate a block from the back end, so that its checker knows the addresses, and
// map one memory file over it.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <system_error>

#include "loden/core/backend.h"
#include "loden/core/error.h"
#include "loden/core/inter_process/inter_process.h"

namespace loden {
namespace {

struct Handle {
  pid_t process;
  int fd;
};

void Check(bool succeeded, const char* action) {
  LODEN_REQUIRE(succeeded, kDevice, "cannot ", action,
                " device memory: ", std::generic_category().message(errno));
}

bool MapOver(void* block, size_t bytes, int fd) {
  return mmap(block, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED;
}

class HostInterProcess final : public InterProcess {
 public:
  explicit HostInterProcess(Backend& backend) : backend_(backend) {}

  std::string Export(int /*device*/, void* block, size_t bytes) override {
    const Handle handle{getpid(), memfd_create("loden", MFD_CLOEXEC)};
    Check(handle.fd >= 0, "export");
    const std::lock_guard lock(mutex_);
    files_[block] = handle.fd;
    Check(ftruncate(handle.fd, static_cast<off_t>(bytes)) == 0 && MapOver(block, bytes, handle.fd),
          "export");
    return {reinterpret_cast<const char*>(&handle), sizeof(handle)};
  }

  void Withdraw(void* block) noexcept override {
    const std::lock_guard lock(mutex_);
    if (const auto file = files_.extract(block)) close(file.mapped());
  }

  void* Open(int device, std::string_view bytes_of_handle, size_t bytes) override {
    Handle handle{};
    LODEN_REQUIRE(bytes_of_handle.size() == sizeof(handle), kInvalidArgument, "not a handle");
    std::memcpy(&handle, bytes_of_handle.data(), sizeof(handle));
    LODEN_REQUIRE(handle.process != getpid(), kDevice,
                  "a handle cannot be opened in the process that made it");
    void* block = backend_.Allocate(device, MemoryKind::kDevice, bytes);
    if (block == nullptr) throw OutOfMemory("there is no room to open another process's block");
    int fd = -1;
    try {
      MarkWritten(device, block, bytes);
      fd = open(StrCat("/proc/", handle.process, "/fd/", handle.fd).c_str(), O_RDWR | O_CLOEXEC);
      // Only a memory file has seals to ask for.
      Check(fd >= 0 && fcntl(fd, F_GET_SEALS) >= 0 && MapOver(block, bytes, fd), "open");
    } catch (...) {
      if (fd >= 0) close(fd);
      Close(device, block, bytes);
      throw;
    }
    close(fd);
    return block;
  }

  void Close(int device, void* block, size_t bytes) noexcept override {
    backend_.Free(device, MemoryKind::kDevice, block, bytes);
  }

 private:
  // A checker does not see the other process's writes.
  void MarkWritten(int device, void* block, size_t bytes) {
    Observer* observer = backend_.observer();
    if (observer == nullptr) return;
    const NativeStream stream = backend_.CreateStream(device);
    const MemoryAccess write{block, bytes, Access::kWrite};
    observer->OnLaunch(stream, "another process", {&write, 1});
    backend_.Synchronize(stream);
    backend_.DestroyStream(stream);
  }

  Backend& backend_;
  std::mutex mutex_;
  std::map<void*, int> files_;
};

}  // namespace

std::unique_ptr<InterProcess> MakeHostInterProcess(Backend& backend) {
  return std::make_unique<HostInterProcess>(backend);
}

}  // namespace loden

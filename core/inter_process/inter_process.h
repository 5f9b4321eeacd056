#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace loden {

// Lets another process on this host use a block of device memory. Nothing orders the two processes'
// accesses. Thread-safe. A back end offers it through Backend::inter_process().
class InterProcess {
 public:
  virtual ~InterProcess() = default;

  // A handle for a whole block of at least 2 MiB, fresh from Backend::Allocate.
  virtual std::string Export(int device, void* block, size_t bytes) = 0;
  // Comes after the other process has closed the block or ended, and before Backend::Free. It may
  // also follow an Export that threw.
  virtual void Withdraw(void* block) noexcept = 0;

  // The block, for use by `device`. Throws in the process that exported it, or if the device cannot
  // reach it.
  virtual void* Open(int device, std::string_view handle, size_t bytes) = 0;
  // Called only when no queued work uses the block.
  virtual void Close(int device, void* block, size_t bytes) noexcept = 0;
};

class Backend;

// For a back end whose device memory is the host's pages, as sim's is.
std::unique_ptr<InterProcess> MakeHostInterProcess(Backend& backend);

}  // namespace loden

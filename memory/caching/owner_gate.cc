#include "loden/memory/caching/owner_gate.h"

#include <glog/logging.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "loden/core/backoff.h"

namespace loden::internal {
namespace {

bool Membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

// At load, when most programs have one thread: later it waits for a scheduler grace period.
[[maybe_unused]] const bool kRegisteredEarly = OwnerGate::Supported();

}  // namespace

bool OwnerGate::Supported() {
  static const bool kSupported = Membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  return kSupported;
}

void OwnerGate::Barrier() {
  if (Supported()) PCHECK(Membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED));
}

void OwnerGate::AwaitOwner() const {
  for (Backoff backoff; OwnerIsInside();) backoff.Pause();
}

}  // namespace loden::internal

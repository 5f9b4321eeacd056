#pragma once

// Runs the two ends of a test on two threads, or in two processes.

#include <gmock/gmock.h>
#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>

#include "loden/framework/channel/channel_error.h"
#include "loden/framework/channel/descriptor.h"

namespace loden::test {

using Reason = ChannelError::Reason;
// NOLINTNEXTLINE(google-global-names-in-headers)
using namespace std::chrono_literals;

// Only a hang takes this long.
inline constexpr auto kPatience = 60s;

// What one end of a test has of the other.
struct Side {
  // Returns when the other end has come as far.
  void Meet() const;
  // Kills the other end, which must be a process, with no chance to clean up.
  void KillPeer() const;
  // Waits for the other end, which must be a process, to exit.
  void AwaitExit() const;
  // Waits for that.
  [[noreturn]] void AwaitDeath() const;

  int number;         // 0 or 1.
  Descriptor socket;  // For the channel.
  Descriptor meeting;
  pid_t peer = -1;
};

// Call it once a test. A process is this program again, and runs the test up to this call.
void RunOnBothSides(bool in_two_processes, const std::function<void(Side&)>& body);

// Why `call` failed, if it did.
std::optional<Reason> ReasonOf(const std::function<void()>& call);

template <typename T>
std::optional<Reason> ReasonOf(const ChannelResult<T>& result) {
  return result ? std::nullopt : std::optional(result.error().reason());
}

// Whether the condition comes to hold within kPatience.
bool Eventually(const std::function<bool()>& condition);

// This process's mappings of Loden's shared memory, and its descriptors of it.
int CountSharedMemory();

}  // namespace loden::test

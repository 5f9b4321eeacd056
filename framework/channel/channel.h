#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "loden/framework/channel/buffer.h"
#include "loden/framework/channel/channel_context.h"
#include "loden/framework/channel/channel_error.h"
#include "loden/framework/channel/descriptor.h"

namespace loden {

namespace channel {
class Driver;
}  // namespace channel

// One end of a two-way path for buffers, to another thread, process or machine. Thread-safe.
//
//   auto [a, b] = CpuChannel::OpenPair();
//   a->Send({from, 1024}, [](const ChannelResult<>& result) { ... });
//   b->ReceiveAndWait({to, 1024}, 5s);
//
// The Nth send is matched with the peer's Nth receive, and finishes when that has all the bytes. A
// buffer is the channel's until its transfer has finished. A device transfer comes after the work
// on its buffer's stream, and once it has finished, any stream may use the buffer.
//
// Each callback fires exactly once, on the channel's own thread and never within the call that it
// was given to: those of sends in their order, and those of receives in theirs. A callback may use
// or destroy the channel. While it runs the others wait, and what it throws is only logged.
//
// If the lengths differ, both ends get an error, nothing is written and the channel goes on.
// Close, a passed deadline, a failed stream or a dead peer fails all transfers, pending and later,
// at both ends. A bad buffer throws at once, and its callback never fires.
template <typename TBuffer>
class Channel {
 public:
  using Callback = std::move_only_function<void(const ChannelResult<>&)>;
  using Pair = std::pair<std::unique_ptr<Channel>, std::unique_ptr<Channel>>;

  // Takes a connected Unix or TCP stream socket, and blocks until the peer has opened its end.
  static std::unique_ptr<Channel> Open(Descriptor socket, const ChannelOptions& options = {});
  // Both ends, in this process.
  static Pair OpenPair(const ChannelOptions& options = {});

  Channel(std::unique_ptr<channel::Connection> peer, channel::ChosenLink<TBuffer> link,
          Place device = {});
  // Closes, and waits for the callbacks unless it is within one.
  ~Channel() = default;
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  // Its name in the registry.
  const std::string& kind() const { return kind_; }

  void Send(const TBuffer& buffer, Callback callback, Deadline deadline = {});
  void Receive(const TBuffer& buffer, Callback callback, Deadline deadline = {});

  // These block until the transfer has finished, and throw its ChannelError.
  void SendAndWait(const TBuffer& buffer, Deadline deadline = {});
  void ReceiveAndWait(const TBuffer& buffer, Deadline deadline = {});

  // When it returns, the channel has let go of every buffer. Their callbacks may be yet to fire.
  void Close();

 private:
  std::string kind_;
  Place device_;
  std::shared_ptr<channel::Driver> driver_;
};

using CpuChannel = Channel<CpuBuffer>;
using CudaChannel = Channel<CudaBuffer>;

extern template class Channel<CpuBuffer>;
extern template class Channel<CudaBuffer>;

}  // namespace loden

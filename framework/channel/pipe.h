#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "loden/framework/channel/channel_error.h"
#include "loden/framework/channel/message.h"
#include "loden/framework/context.h"

namespace loden {

namespace channel {
class Connection;
class Driver;
struct PipeTerms;
}  // namespace channel

struct PipeOptions {
  // Received tensors are at its place, and come from its allocator. Where both ends have devices of
  // one back end, that back end's tensors go over a device channel.
  Context context = Context();
  // Both ends of a tcp:// pipe need the same one. It proves who they are, and encrypts nothing.
  std::string secret = {};
  // The largest message that this end takes.
  size_t max_message_bytes = size_t{8} << 30;
  // Send blocks while earlier messages of more than this, in all, are yet to be received.
  size_t max_queued_bytes = size_t{64} << 20;
  // Names in the registries. By default, the best kinds that suit both ends.
  std::string cpu_channel = {};
  std::string device_channel = {};
  // How long connecting may take.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
};

// One end of a two-way path for messages, to another thread, process or machine. Thread-safe.
//
//   auto pipe = Pipe::Connect("local://loader");
//   pipe->Send({.tensors = {{"ids", ids}, {"labels", labels}}, .payload = "epoch 3"});
//   Message reply = pipe->ReceiveAndWait(5s);
//
// Messages arrive in order, and only when the receiver asks for one. Tensors may be at any place
// and have any strides. They are sent after the work that produces them, and must not be written
// until the send has finished. They arrive row-major, except that one in a SharedMemoryAllocator's
// memory goes to a local peer as a view of the same bytes, which outlives the sender.
//
// Callbacks, Close, deadlines and dead peers are as channel.h says.
class Pipe {
 public:
  using SendCallback = std::move_only_function<void(const ChannelResult<>&)>;
  using ReceiveCallback = std::move_only_function<void(ChannelResult<Message>)>;

  // To a Listener's URL. Throws at once if nobody listens there.
  static std::unique_ptr<Pipe> Connect(std::string_view url, const PipeOptions& options = {});

  // Blocks until the peer has made its end.
  Pipe(std::unique_ptr<channel::Connection> peer, const PipeOptions& options);
  // Closes, which fails the sends that have not finished. It waits for the callbacks unless it is
  // within one.
  ~Pipe();
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  // The kinds that were chosen. The second is empty if there is no device channel.
  const std::string& cpu_channel() const { return cpu_channel_; }
  const std::string& device_channel() const { return device_channel_; }

  // A send finishes when the peer has the message. Outside this pipe's callbacks the call blocks
  // while `max_queued_bytes` are ahead of it. A message that the peer would refuse as too large
  // throws at once, and the pipe goes on.
  void Send(Message message, SendCallback callback = nullptr, Deadline deadline = {});
  void Receive(ReceiveCallback callback, Deadline deadline = {});

  // These block until they have finished, and throw a ChannelError.
  void SendAndWait(Message message, Deadline deadline = {});
  Message ReceiveAndWait(Deadline deadline = {});

  void Close();

 private:
  std::string cpu_channel_;
  std::string device_channel_;
  size_t max_queued_bytes_;
  std::shared_ptr<const channel::PipeTerms> terms_;
  std::shared_ptr<channel::Driver> driver_;
};

}  // namespace loden

#include <iostream>

#include "loden/framework/channel/channel.h"
#include "loden/framework/channel/pipe.h"
#include "loden/framework/wrap.h"
#include "loden/tools/bench/channel/exchange.h"

namespace loden::bench {
namespace {

template <typename T>
void Require(const ChannelResult<T>& result) {
  if (result) return;
  std::cerr << result.error().what() << '\n';
  std::abort();
}

template <typename Done>
auto Checking(Done done) {
  return [done](const ChannelResult<>& result) {
    Require(result);
    done();
  };
}

class ChannelPort {
 public:
  ChannelPort(int /*side*/, int socket, const Arguments& /*arguments*/)
      : channel_(CpuChannel::Open(Descriptor(dup(socket)))) {}

  void Send(Bytes bytes, auto done) { channel_->Send(Of(bytes), Checking(done)); }
  void Receive(Bytes bytes, auto done) { channel_->Receive(Of(bytes), Checking(done)); }
  void SendAndWait(Bytes bytes) { channel_->SendAndWait(Of(bytes)); }
  void ReceiveAndWait(Bytes bytes) { channel_->ReceiveAndWait(Of(bytes)); }

 private:
  static CpuBuffer Of(Bytes bytes) { return {bytes.data(), bytes.size()}; }

  std::unique_ptr<CpuChannel> channel_;
};

// Each message holds one named tensor, which the pipe allocates at the receiver.
class PipePort {
 public:
  PipePort(int side, int socket, const Arguments& /*arguments*/)
      : sends_back_(side == 1),
        pipe_(std::make_unique<channel::Connection>(Descriptor(dup(socket)), Deadline()), {}) {}

  void Send(Bytes bytes, auto done) { pipe_.Send(MessageOf(bytes), Checking(done)); }
  void Receive(Bytes /*bytes*/, auto done) {
    pipe_.Receive([this, done](ChannelResult<Message> message) {
      Require(message);
      received_ = *std::move(message);
      done();
    });
  }
  void SendAndWait(Bytes bytes) { pipe_.SendAndWait(MessageOf(bytes)); }
  void ReceiveAndWait(Bytes /*bytes*/) { received_ = pipe_.ReceiveAndWait(); }

  void Fetch(Bytes bytes) {
    std::ranges::copy(std::as_bytes(received_.Get("x").HostRead<uint8_t>()), bytes.begin());
    received_ = {};
  }

 private:
  Message MessageOf(Bytes bytes) {
    if (sends_back_) return std::move(received_);
    std::call_once(wrapped_,
                   [&] { input_ = Wrap(bytes.data(), DataType::kUInt8, {std::ssize(bytes)}); });
    return {.tensors = {{"x", input_}}};
  }

  bool sends_back_;
  std::once_flag wrapped_;
  DenseTensor input_;
  Message received_;
  Pipe pipe_;
};

const Operation kChannel("channel", FormulateExchange<ChannelPort>);
const Operation kPipe("pipe", FormulateExchange<PipePort>);

}  // namespace
}  // namespace loden::bench

#include "loden/framework/channel/channel.h"

#include <future>

#include "loden/core/capture.h"
#include "loden/framework/channel/driver.h"

namespace loden {
namespace {

using channel::Direction;

template <typename TBuffer>
class TransferOperation final : public channel::Operation {
 public:
  TransferOperation(Direction direction, const TBuffer& buffer, [[maybe_unused]] Place device,
                    Deadline deadline, Channel<TBuffer>::Callback callback = nullptr)
      : Operation(direction, deadline),
        is_send_(direction == Direction::kSend),
        transfer_(buffer),
        callback_(std::move(callback)) {
    LODEN_REQUIRE(buffer.data != nullptr || buffer.length == 0, kInvalidArgument,
                  "a null pointer to ", buffer.length, " bytes");
    if constexpr (std::is_same_v<TBuffer, CudaBuffer>) {
      LODEN_REQUIRE(buffer.device.backend_index() == device.backend_index(), kInvalidArgument,
                    "a channel on ", device, " cannot take a buffer on ", buffer.device);
      LODEN_REQUIRE(buffer.stream.place() == buffer.device, kInvalidArgument, "a buffer on ",
                    buffer.device, " needs a stream of that device, not of ",
                    buffer.stream.place());
      RefuseIfCapturing(buffer.stream, "a channel's transfer");
      transfer_.ready = buffer.stream.Record();
    }
  }

  void RunOn(channel::Driver& driver) {
    driver.Run(*this);
    channel::ValueOrThrow(Result());
  }

 private:
  const channel::Job& Begin(channel::Engine& engine) override {
    auto& link = static_cast<channel::Link<TBuffer>&>(engine);
    is_send_ ? link.Send(transfer_) : link.Receive(transfer_);
    return transfer_;
  }

  void Notify() override {
    if (callback_) callback_(Result());
  }

  ChannelResult<> Result() const {
    if (failure() != nullptr) return std::unexpected(*failure());
    if (transfer_.lengths_match()) return {};
    const size_t mine = transfer_.whole_length;
    const size_t theirs = transfer_.peer_length;
    return std::unexpected(
        ChannelError(channel::Reason::kLengthMismatch,
                     StrCat(is_send_ ? mine : theirs, " bytes were sent to a buffer of ",
                            is_send_ ? theirs : mine),
                     ErrorCode::kInvalidArgument));
  }

  bool is_send_;
  channel::Transfer<TBuffer> transfer_;
  Channel<TBuffer>::Callback callback_;
};

}  // namespace

template <typename TBuffer>
std::unique_ptr<Channel<TBuffer>> Channel<TBuffer>::Open(Descriptor socket,
                                                         const ChannelOptions& options) {
  LODEN_REQUIRE((std::is_same_v<TBuffer, CpuBuffer>) || !options.device.is_cpu(), kInvalidArgument,
                "a device channel needs a device in its options");
  auto peer = std::make_unique<channel::Connection>(std::move(socket), options.timeout);
  auto link = channel::OpenBestLink<TBuffer>(*peer, options);
  return std::make_unique<Channel>(std::move(peer), std::move(link), options.device);
}

template <typename TBuffer>
Channel<TBuffer>::Pair Channel<TBuffer>::OpenPair(const ChannelOptions& options) {
  std::pair sockets = SocketPair();
  auto second =
      std::async(std::launch::async, [&] { return Open(std::move(sockets.second), options); });
  auto first = Open(std::move(sockets.first), options);
  return {std::move(first), second.get()};
}

template <typename TBuffer>
Channel<TBuffer>::Channel(std::unique_ptr<channel::Connection> peer,
                          channel::ChosenLink<TBuffer> link, Place device)
    : kind_(std::move(link.kind)),
      device_(device),
      driver_(channel::Driver::Make(std::move(peer), std::move(link.link))) {}

template <typename TBuffer>
void Channel<TBuffer>::Send(const TBuffer& buffer, Callback callback, Deadline deadline) {
  driver_->Start(std::make_unique<TransferOperation<TBuffer>>(Direction::kSend, buffer, device_,
                                                              deadline, std::move(callback)));
}

template <typename TBuffer>
void Channel<TBuffer>::Receive(const TBuffer& buffer, Callback callback, Deadline deadline) {
  driver_->Start(std::make_unique<TransferOperation<TBuffer>>(Direction::kReceive, buffer, device_,
                                                              deadline, std::move(callback)));
}

template <typename TBuffer>
void Channel<TBuffer>::SendAndWait(const TBuffer& buffer, Deadline deadline) {
  TransferOperation(Direction::kSend, buffer, device_, deadline).RunOn(*driver_);
}

template <typename TBuffer>
void Channel<TBuffer>::ReceiveAndWait(const TBuffer& buffer, Deadline deadline) {
  TransferOperation(Direction::kReceive, buffer, device_, deadline).RunOn(*driver_);
}

template <typename TBuffer>
void Channel<TBuffer>::Close() {
  driver_->Close();
}

template class Channel<CpuBuffer>;
template class Channel<CudaBuffer>;

}  // namespace loden

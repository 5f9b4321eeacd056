#include "loden/framework/channel/pipe.h"

#include <utility>

#include "loden/framework/channel/driver.h"
#include "loden/framework/channel/pipe/endpoint.h"
#include "loden/framework/channel/pipe/pipe_engine.h"

namespace loden {
namespace {

using channel::PipeEngine;
using Terms = std::shared_ptr<const channel::PipeTerms>;

// About what a queued message costs besides its bytes, so that empty ones are held back too.
constexpr size_t kMessageOverhead = 1024;

class SendOperation final : public channel::Operation {
 public:
  SendOperation(Message message, const Terms& terms, Deadline deadline,
                Pipe::SendCallback callback = nullptr)
      : Operation(channel::Direction::kSend, deadline),
        message_(std::move(message), *terms),
        callback_(std::move(callback)) {}

  // One that lends shared memory holds descriptors, which run out long before memory does.
  size_t weight() const {
    return message_.total_bytes() + (message_.descriptors.empty() ? kMessageOverhead : 1 << 20);
  }

  ChannelResult<> Result() const {
    if (failure() != nullptr) return std::unexpected(*failure());
    return {};
  }

 private:
  const channel::Job& Begin(channel::Engine& engine) override {
    static_cast<PipeEngine&>(engine).Send(message_);
    return message_;
  }

  void Notify() override {
    if (callback_) callback_(Result());
  }

  channel::Outgoing message_;
  Pipe::SendCallback callback_;
};

class ReceiveOperation final : public channel::Operation {
 public:
  ReceiveOperation(Terms terms, Deadline deadline, Pipe::ReceiveCallback callback = nullptr)
      : Operation(channel::Direction::kReceive, deadline),
        terms_(std::move(terms)),
        message_(*terms_),
        callback_(std::move(callback)) {}

  ChannelResult<Message> Result() {
    if (failure() != nullptr) return std::unexpected(*failure());
    try {
      return message_.Take();
    } catch (...) {
      return std::unexpected(channel::CurrentError());
    }
  }

 private:
  const channel::Job& Begin(channel::Engine& engine) override {
    static_cast<PipeEngine&>(engine).Receive(message_);
    return message_;
  }

  void Notify() override {
    if (callback_) callback_(Result());
  }

  Terms terms_;  // A callback may destroy the pipe while later ones are yet to fire.
  channel::Incoming message_;
  Pipe::ReceiveCallback callback_;
};

}  // namespace

std::unique_ptr<Pipe> Pipe::Connect(std::string_view url, const PipeOptions& options) {
  const channel::Endpoint endpoint(url, options.secret);
  const Deadline deadline = options.timeout;
  auto peer = std::make_unique<channel::Connection>(endpoint.Connect(deadline), deadline);
  endpoint.ProveToListener(*peer);
  return std::make_unique<Pipe>(std::move(peer), options);
}

Pipe::Pipe(std::unique_ptr<channel::Connection> peer, const PipeOptions& options)
    : max_queued_bytes_(options.max_queued_bytes) {
  channel::PipeLinks links = channel::NegotiatePipe(*peer, options);
  cpu_channel_ = links.host.kind;
  device_channel_ = links.device.kind;
  terms_ = std::make_shared<channel::PipeTerms>(std::move(links.terms));
  auto engine =
      std::make_unique<PipeEngine>(*peer, std::move(links.host.link), std::move(links.device.link));
  driver_ = channel::Driver::Make(std::move(peer), std::move(engine));
}

Pipe::~Pipe() = default;

void Pipe::Send(Message message, SendCallback callback, Deadline deadline) {
  auto operation =
      std::make_unique<SendOperation>(std::move(message), terms_, deadline, std::move(callback));
  const size_t weight = operation->weight();
  driver_->Start(std::move(operation), weight, max_queued_bytes_);
}

void Pipe::Receive(ReceiveCallback callback, Deadline deadline) {
  driver_->Start(std::make_unique<ReceiveOperation>(terms_, deadline, std::move(callback)));
}

void Pipe::SendAndWait(Message message, Deadline deadline) {
  SendOperation operation(std::move(message), terms_, deadline);
  driver_->Run(operation);
  channel::ValueOrThrow(operation.Result());
}

Message Pipe::ReceiveAndWait(Deadline deadline) {
  ReceiveOperation operation(terms_, deadline);
  driver_->Run(operation);
  return channel::ValueOrThrow(operation.Result());
}

void Pipe::Close() { driver_->Close(); }

}  // namespace loden

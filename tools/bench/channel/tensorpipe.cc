// TensorPipe over its shared-memory transport. The argument `way` picks one of its channels, or its
// pipe with the bytes as a payload or as a tensor. Each has a process to itself, since a
// transport's thread polls for as long as it lives.

#include <tensorpipe/channel/channel.h>
#include <tensorpipe/tensorpipe.h>
#include <tensorpipe/transport/connection.h>
#include <tensorpipe/transport/listener.h>

#include <future>
#include <iostream>

#include "loden/tools/bench/channel/exchange.h"

namespace loden::bench {
namespace {

namespace tp = tensorpipe;

using Address = std::array<char, 256>;

void Require(const tp::Error& error) {
  if (!error) return;
  std::cerr << error.what() << '\n';
  std::abort();
}

template <typename Done>
auto Checking(Done done) {
  return [done](const tp::Error& error) {
    Require(error);
    done();
  };
}

// With `contexts=shared`, two ends in one process get the same one, and so one polling thread.
template <typename T>
std::shared_ptr<T> Obtain(const Arguments& arguments,
                          const std::function<std::shared_ptr<T>()>& make) {
  static std::mutex mutex;
  static std::weak_ptr<T> last;
  const std::lock_guard lock(mutex);
  std::shared_ptr<T> context = arguments.Text("contexts") == "shared" ? last.lock() : nullptr;
  if (context == nullptr) last = context = make();
  return context;
}

// The one that copies once.
std::shared_ptr<tp::channel::Context> MakeDirectChannel(const Arguments& arguments) {
  return arguments.Text("between") == "threads" ? tp::channel::xth::create()
                                                : tp::channel::cma::create();
}

template <typename End, typename Listener>
std::shared_ptr<End> Accept(Listener& listener, const std::string& address, int socket) {
  std::promise<std::shared_ptr<End>> accepted;
  listener.accept([&](const tp::Error& error, std::shared_ptr<End> end) {
    Require(error);
    accepted.set_value(std::move(end));
  });
  Address text{};
  address.copy(text.data(), text.size() - 1);
  WriteValue(socket, text);
  return accepted.get_future().get();
}

class ChannelPort {
 public:
  ChannelPort(int side, int socket, const Arguments& arguments)
      : transport_(Obtain<tp::transport::Context>(arguments, tp::transport::shm::create)),
        context_(Obtain<tp::channel::Context>(arguments, [&] {
          return arguments.Text("way") == "basic" ? tp::channel::basic::create()
                                                  : MakeDirectChannel(arguments);
        })) {
    if (!context_->isViable()) throw std::runtime_error("TensorPipe's channel cannot run here");
    if (side == 0) listener_ = transport_->listen("");
    std::vector<std::shared_ptr<tp::transport::Connection>> connections(
        context_->numConnectionsNeeded());
    for (auto& connection : connections) {
      connection = side == 0
                       ? Accept<tp::transport::Connection>(*listener_, listener_->addr(), socket)
                       : transport_->connect(ReadValue<Address>(socket).data());
    }
    channel_ = context_->createChannel(
        connections, side == 0 ? tp::channel::Endpoint::kListen : tp::channel::Endpoint::kConnect);
  }

  void Send(Bytes bytes, auto done) {
    channel_->send(tp::CpuBuffer{bytes.data()}, bytes.size(), Checking(done));
  }
  void Receive(Bytes bytes, auto done) {
    channel_->recv(tp::CpuBuffer{bytes.data()}, bytes.size(), Checking(done));
  }

 private:
  std::shared_ptr<tp::transport::Context> transport_;
  std::shared_ptr<tp::channel::Context> context_;
  std::shared_ptr<tp::transport::Listener> listener_;
  std::shared_ptr<tp::channel::Channel> channel_;
};

class PipePort {
 public:
  PipePort(int side, int socket, const Arguments& arguments)
      : as_payload_(arguments.Text("way") == "payload"),
        context_(Obtain<tp::Context>(arguments, [&] {
          auto context = std::make_shared<tp::Context>();
          context->registerTransport(0, "shm", tp::transport::shm::create());
          context->registerChannel(0, "direct", MakeDirectChannel(arguments));
          return context;
        })) {
    if (side == 0) {
      listener_ = context_->listen({"shm://"});
      pipe_ = Accept<tp::Pipe>(*listener_, listener_->url("shm"), socket);
    } else {
      pipe_ = context_->connect(ReadValue<Address>(socket).data());
    }
  }

  void Send(Bytes bytes, auto done) {
    tp::Message message;
    if (as_payload_) {
      message.payloads.push_back({bytes.data(), bytes.size(), {}});
    } else {
      // Naming the target spares it a round trip.
      message.tensors.push_back(
          {tp::CpuBuffer{bytes.data()}, bytes.size(), tp::Device(tp::kCpuDeviceType, 0), {}});
    }
    pipe_->write(std::move(message), Checking(done));
  }

  void Receive(Bytes bytes, auto done) {
    pipe_->readDescriptor([=, this](const tp::Error& error, const tp::Descriptor& /*descriptor*/) {
      Require(error);
      tp::Allocation allocation;
      if (as_payload_) {
        allocation.payloads.push_back({bytes.data()});
      } else {
        allocation.tensors.push_back({tp::CpuBuffer{bytes.data()}});
      }
      pipe_->read(std::move(allocation), Checking(done));
    });
  }

 private:
  bool as_payload_;
  std::shared_ptr<tp::Context> context_;
  std::shared_ptr<tp::Listener> listener_;
  std::shared_ptr<tp::Pipe> pipe_;
};

Formulations SetUp(const Arguments& arguments) {
  const std::string& way = arguments.Text("way");
  return way == "payload" || way == "tensor" ? FormulateExchange<PipePort>(arguments)
                                             : FormulateExchange<ChannelPort>(arguments);
}

const Operation kChannel("channel", SetUp);
const Operation kPipe("pipe", SetUp);

}  // namespace
}  // namespace loden::bench

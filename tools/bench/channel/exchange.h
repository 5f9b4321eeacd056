#pragma once

// The `channel` suite's workload, written once for Loden and its peer. A Port is one end:
//
//   Port(int side, int socket, const Arguments&);  // Both sides at once. They may use the socket.
//   void Send(Bytes, Done);
//   void Receive(Bytes, Done);
//
// and may have SendAndWait(Bytes) and ReceiveAndWait(Bytes). One that receives into memory of its
// own has Fetch(Bytes), which copies the last message to where it was asked for.

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <span>
#include <stdexcept>
#include <thread>

#include "loden/tools/bench/harness/operation.h"

namespace loden::bench {

using Bytes = std::span<std::byte>;

template <typename T>
void WriteValue(int socket, const T& value) {
  if (send(socket, &value, sizeof(value), MSG_NOSIGNAL) != sizeof(value)) std::abort();
}

template <typename T>
T ReadValue(int socket) {
  T value;
  if (recv(socket, &value, sizeof(value), MSG_WAITALL) != sizeof(value)) std::abort();
  return value;
}

// Page-aligned, on huge pages where it can be, and already touched.
class Buffer {
 public:
  explicit Buffer(size_t bytes);

  Bytes bytes() const { return {data_.get(), size_}; }

 private:
  std::unique_ptr<std::byte, void (*)(void*)> data_;
  size_t size_;
};

// With `cores=apart`, keeps this thread and those that it starts on a core that is this side's
// alone.
void TakeCore(int side, const Arguments& arguments);

// Lets a thread sleep until so many callbacks have fired.
class Countdown {
 public:
  void Reset(int64_t count) {
    left_ = count;
    is_over_ = false;
  }
  void Tick() {
    if (--left_ > 0) return;
    const std::lock_guard lock(mutex_);
    is_over_ = true;
    over_.notify_one();
  }
  void Wait() {
    std::unique_lock lock(mutex_);
    over_.wait(lock, [&] { return is_over_; });
  }

 private:
  std::atomic<int64_t> left_ = 0;
  std::mutex mutex_;
  std::condition_variable over_;
  bool is_over_ = false;
};

struct Order {
  enum class Task : uint8_t { kRoundTrips, kStream, kSendBack, kClear, kQuit };

  Task task;
  bool waits = false;  // Rather than going on from callbacks.
  int64_t count = 1;
};

template <typename Port>
concept CanWait = requires(Port& port) { port.SendAndWait(Bytes()); };

// Side 0 sends its input, and side 1 sends back what it last received.
template <typename Port>
class Party {
 public:
  Party(int side, int socket, const Arguments& arguments)
      : is_first_(side == 0),
        input_(is_first_ ? arguments.FileSize("x") : 1),
        output_(arguments.FileSize("x")),
        port_(side, socket, arguments) {
    if (is_first_) arguments.Read("x", input_.bytes());
  }

  void Do(const Order& order) {
    if (order.task == Order::Task::kClear) {
      std::ranges::fill(output_.bytes(), std::byte{0});
    } else if (order.task == Order::Task::kSendBack) {
      Transfer(!is_first_, output_.bytes(), 1);
    } else if (order.waits) {
      if constexpr (CanWait<Port>) DoWaiting(order);
    } else if (order.task == Order::Task::kRoundTrips) {
      countdown_.Reset(2 * order.count);
      unstarted_ = order.count;
      NextRoundTrip();
      countdown_.Wait();
    } else {
      Transfer(is_first_, outgoing(), order.count);
    }
  }

  Result Output() {
    if constexpr (requires { port_.Fetch(Bytes()); }) port_.Fetch(output_.bytes());
    const auto* values = reinterpret_cast<const float*>(output_.bytes().data());
    const auto count = static_cast<int64_t>(output_.bytes().size() / sizeof(float));
    Result result{.shape = {count}, .values = {}};
    for (int64_t i = 0, step = SampleStep(count); i < count; i += step) {
      result.values.push_back(values[i]);
    }
    return result;
  }

 private:
  // Messages under way in a stream.
  static constexpr int64_t kWindow = 64;

  Bytes outgoing() const { return (is_first_ ? input_ : output_).bytes(); }

  void DoWaiting(const Order& order) {
    const bool replies = order.task == Order::Task::kRoundTrips;
    for (int64_t i = 0; i < order.count; ++i) {
      if (is_first_) port_.SendAndWait(outgoing());
      if (!is_first_ || replies) port_.ReceiveAndWait(output_.bytes());
      if (!is_first_ && replies) port_.SendAndWait(outgoing());
    }
  }

  void NextRoundTrip() {
    if (unstarted_-- <= 0) return;
    port_.Receive(output_.bytes(), [this] {
      if (!is_first_) port_.Send(outgoing(), [this] { countdown_.Tick(); });
      NextRoundTrip();
      countdown_.Tick();
    });
    if (is_first_) port_.Send(outgoing(), [this] { countdown_.Tick(); });
  }

  void Transfer(bool sends, Bytes bytes, int64_t count) {
    sends_ = sends;
    bytes_ = bytes;
    countdown_.Reset(count);
    unstarted_ = count;
    for (int64_t i = 0; i < std::min(count, kWindow); ++i) NextTransfer();
    countdown_.Wait();
  }

  void NextTransfer() {
    if (unstarted_-- <= 0) return;
    const auto done = [this] {
      NextTransfer();
      countdown_.Tick();
    };
    sends_ ? port_.Send(bytes_, done) : port_.Receive(bytes_, done);
  }

  const bool is_first_;
  const Buffer input_;
  const Buffer output_;
  Countdown countdown_;
  std::atomic<int64_t> unstarted_ = 0;
  bool sends_ = false;
  Bytes bytes_;
  Port port_;
};

// The first party, with the second on a thread or in a child process.
template <typename Port>
class Exchange {
 public:
  explicit Exchange(const Arguments& arguments) {
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, orders_.data()) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, setup_.data()) != 0) {
      throw std::runtime_error("cannot make sockets");
    }
    if (arguments.Text("between") == "threads") {
      thread_ = std::thread([this, arguments] { Obey(arguments); });
    } else if (child_ = fork(); child_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      Obey(arguments);
      _exit(0);
    }
    TakeCore(0, arguments);
    first_ = std::make_unique<Party<Port>>(0, setup_[0], arguments);
  }

  ~Exchange() {
    WriteValue(orders_[0], Order{Order::Task::kQuit});
    first_ = nullptr;
    if (thread_.joinable()) thread_.join();
    if (child_ > 0) waitpid(child_, nullptr, 0);
    for (const int socket : {orders_[0], orders_[1], setup_[0], setup_[1]}) close(socket);
  }

  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  std::chrono::nanoseconds Time(const Order& order) {
    if (order.count == 0) return {};
    WriteValue(orders_[0], order);
    ReadValue<char>(orders_[0]);
    // A send may finish before its bytes have arrived, so the time runs until both are done.
    return TimeCalls(1, [&] {
      first_->Do(order);
      ReadValue<char>(orders_[0]);
    });
  }

  // What has been to the second party and back.
  Result Check(const Order& order) {
    Time({Order::Task::kClear});
    Time(order);
    if (order.task == Order::Task::kStream) Time({Order::Task::kSendBack});
    return first_->Output();
  }

 private:
  void Obey(const Arguments& arguments) {
    TakeCore(1, arguments);
    Party<Port> second(1, setup_[1], arguments);
    for (Order order{}; (order = ReadValue<Order>(orders_[1])).task != Order::Task::kQuit;) {
      WriteValue(orders_[1], 'r');
      second.Do(order);
      WriteValue(orders_[1], 'd');
    }
  }

  std::array<int, 2> orders_{};
  std::array<int, 2> setup_{};
  std::thread thread_;
  pid_t child_ = -1;
  std::unique_ptr<Party<Port>> first_;
};

template <typename Port>
Formulations FormulateExchange(const Arguments& arguments) {
  const auto exchange = std::make_shared<Exchange<Port>>(arguments);
  const auto task =
      arguments.Text("by") == "stream" ? Order::Task::kStream : Order::Task::kRoundTrips;
  const auto formulate = [&](const char* name, bool waits) {
    return Formulation{
        .name = name,
        .result = [=] { return Results(exchange->Check({task, waits})); },
        .time = [=](int64_t calls) { return exchange->Time({task, waits, calls}); },
    };
  };
  Formulations formulations = {formulate("callbacks", false)};
  if (CanWait<Port>) formulations.push_back(formulate("waiting", true));
  return formulations;
}

}  // namespace loden::bench

#include "loden/framework/channel/listener.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>
#include <tuple>

#include "loden/core/fork.h"
#include "loden/framework/channel/pipe/endpoint.h"

namespace loden {
namespace {

using channel::Reason;

// Beyond this many that are yet to be accepted, peers wait in the kernel's queue.
constexpr size_t kMaxUnaccepted = 128;
// Beyond this many that are yet to prove themselves, the oldest is dropped.
constexpr int kMaxStrangers = 64;

}  // namespace

class Listener::Door {
 public:
  Door(std::string_view url, const PipeOptions& options)
      : options_(options),
        endpoint_(url, options.secret),
        socket_(endpoint_.Listen()),
        thread_([this] { Serve(); }) {}

  std::string url() const { return endpoint_.url(); }
  bool is_inherited() const { return fork_generation_ != ForkGeneration(); }

  std::unique_ptr<Pipe> Accept(Deadline deadline) {
    LODEN_REQUIRE(!is_inherited(), kFailedPrecondition,
                  "a child of fork() cannot use its parent's listener");
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline.time(), [&] { return is_closed_ || !ready_.empty(); });
    if (is_closed_) channel::Fail(Reason::kClosed, "the listener was closed");
    if (ready_.empty()) {
      channel::Fail(
          Reason::kDeadline, "no peer connected to ", url(), " in time",
          last_refusal_.empty() ? "" : "; the last one that tried failed: ", last_refusal_);
    }
    std::unique_ptr<Pipe> pipe = std::move(ready_.front());
    ready_.pop_front();
    bell_.Ring();
    return pipe;
  }

  void Close() {
    if (is_inherited()) return;
    std::call_once(closing_, [&] {
      std::unique_lock lock(mutex_);
      is_closed_ = true;
      for (Visitor& visitor : visitors_) visitor.Dismiss();
      changed_.notify_all();
      lock.unlock();
      bell_.Ring();
      thread_.join();
      visitors_.clear();
      ready_.clear();
      shutdown(socket_.get(), SHUT_RDWR);  // A child of fork() may hold it too.
      socket_ = {};
    });
  }

 private:
  // A peer that is being let in.
  struct Visitor {
    void Dismiss() {
      shutdown(socket.get(), SHUT_RDWR);
      is_stranger = false;
    }

    Descriptor socket;  // A duplicate, until its thread has finished.
    bool is_stranger = true;
    // Only after that may a newcomer push it out.
    Deadline grace = std::chrono::seconds(1);
    std::jthread thread = {};
  };

  void Serve() {
    while (true) {
      std::unique_lock lock(mutex_);
      if (is_closed_) return;
      visitors_.remove_if([](const Visitor& visitor) { return visitor.socket.get() < 0; });
      bool has_room = visitors_.size() + ready_.size() < kMaxUnaccepted;
      Deadline look_again;
      if (std::ranges::count(visitors_, true, &Visitor::is_stranger) == kMaxStrangers) {
        const Deadline grace = std::ranges::find(visitors_, true, &Visitor::is_stranger)->grace;
        if (Deadline::Clock::now() < grace.time()) {
          has_room = false;
          look_again = grace;
        }
      }
      lock.unlock();
      try {
        std::array fds = {pollfd{has_room ? socket_.get() : -1, POLLIN, 0},
                          pollfd{bell_.fd(), POLLIN, 0}};
        channel::Poll(fds, look_again);
        bell_.Silence();
        if (fds[0].revents != 0) Admit(endpoint_.Accept(socket_));
      } catch (const std::exception& error) {
        // Out of descriptors or threads, which may pass.
        lock.lock();
        last_refusal_ = error.what();
        changed_.wait_for(lock, std::chrono::milliseconds(100), [&] { return is_closed_; });
      }
    }
  }

  void Admit(Descriptor socket) {
    if (socket.get() < 0) return;
    Descriptor duplicate(
        channel::CheckSystem(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0), "accept a connection"));
    const std::lock_guard lock(mutex_);
    if (is_closed_) return;
    if (std::ranges::count(visitors_, true, &Visitor::is_stranger) == kMaxStrangers) {
      std::ranges::find(visitors_, true, &Visitor::is_stranger)->Dismiss();
    }
    std::list<Visitor> one;
    Visitor& visitor = one.emplace_back(std::move(duplicate));
    visitor.thread = std::jthread(
        [this, &visitor, own = std::move(socket)]() mutable { Greet(visitor, std::move(own)); });
    visitors_.splice(visitors_.end(), one);
  }

  void Greet(Visitor& visitor, Descriptor socket) {
    std::unique_lock lock(mutex_, std::defer_lock);
    try {
      auto peer = std::make_unique<channel::Connection>(std::move(socket), options_.timeout);
      endpoint_.ProveToClient(*peer);
      lock.lock();
      visitor.is_stranger = false;
      lock.unlock();
      auto pipe = std::make_unique<Pipe>(std::move(peer), options_);
      lock.lock();
      ready_.push_back(std::move(pipe));
      changed_.notify_all();
    } catch (const std::exception& error) {
      VLOG(1) << url() << " dropped a peer: " << error.what();
      if (!lock.owns_lock()) lock.lock();
      last_refusal_ = error.what();
      visitor.Dismiss();
    }
    visitor.socket = {};
    bell_.Ring();
  }

  const uint32_t fork_generation_ = ForkGeneration();
  const PipeOptions options_;
  channel::Endpoint endpoint_;
  Descriptor socket_;
  const channel::Bell bell_;
  std::once_flag closing_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Visitor> visitors_;
  std::deque<std::unique_ptr<Pipe>> ready_;
  std::string last_refusal_;
  bool is_closed_ = false;

  std::thread thread_;
};

Listener::Listener(std::string_view url, const PipeOptions& options)
    : door_(std::make_unique<Door>(url, options)) {
  url_ = door_->url();
}

Listener::~Listener() {
  Close();
  // A child of fork() has none of its threads.
  if (door_->is_inherited()) std::ignore = door_.release();
}

std::unique_ptr<Pipe> Listener::Accept(Deadline deadline) { return door_->Accept(deadline); }

void Listener::Close() { door_->Close(); }

}  // namespace loden

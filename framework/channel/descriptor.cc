#include "loden/framework/channel/descriptor.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>

#include "loden/core/fork.h"
#include "loden/core/janitor.h"

namespace loden {

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

std::pair<Descriptor, Descriptor> SocketPair() {
  std::array<int, 2> fds{};
  channel::CheckSystem(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds.data()),
                       "make a pair of sockets");
  return {Descriptor(fds[0]), Descriptor(fds[1])};
}

namespace channel {
namespace {

class HangUpWatcher {
 public:
  void Add(Descriptor socket, std::move_only_function<void()> task) {
    const std::lock_guard lock(mutex_);
    if (watches_.empty()) {
      epoll_ = std::make_shared<Descriptor>(
          CheckSystem(epoll_create1(EPOLL_CLOEXEC), "make an epoll descriptor"));
    }
    const int fd = socket.get();
    epoll_event event{.events = EPOLLRDHUP | EPOLLONESHOT, .data = {.fd = fd}};
    CheckSystem(epoll_ctl(epoll_->get(), EPOLL_CTL_ADD, fd, &event), "watch a socket");
    if (watches_.empty()) std::thread([this, epoll = epoll_] { Serve(epoll->get()); }).detach();
    watches_.emplace(fd, Watch{std::move(socket), std::move(task)});
  }

 private:
  struct Watch {
    Descriptor socket;
    std::move_only_function<void()> task;
  };

  void Serve(int epoll) {
    for (bool more = true; more;) {
      epoll_event event{};
      if (epoll_wait(epoll, &event, 1, -1) != 1) continue;
      std::unique_lock lock(mutex_);
      epoll_ctl(epoll, EPOLL_CTL_DEL, event.data.fd, nullptr);
      auto watch = watches_.extract(event.data.fd);
      more = !watches_.empty();
      if (!more) epoll_ = nullptr;
      lock.unlock();
      // The janitor knows not to run it while the program exits.
      RunAfter(std::chrono::milliseconds(0),
               [due = std::make_shared<Watch>(std::move(watch.mapped()))] { due->task(); });
    }
  }

  std::mutex mutex_;
  std::shared_ptr<Descriptor> epoll_;
  std::map<int, Watch> watches_;
};

}  // namespace

int CheckSystem(int result, std::string_view action) {
  if (result >= 0) return result;
  const std::string reason = std::generic_category().message(errno);
  Fail(Reason::kLocal, "cannot ", action, ": ", reason);
}

bool Poll(std::span<pollfd> fds, Deadline deadline) {
  using std::chrono::nanoseconds;
  while (true) {
    const nanoseconds left = std::max(deadline.time() - Deadline::Clock::now(), nanoseconds(0));
    const auto seconds = std::chrono::floor<std::chrono::seconds>(left);
    const timespec timeout{.tv_sec = seconds.count(), .tv_nsec = (left - seconds).count()};
    const int ready =
        ppoll(fds.data(), fds.size(), deadline.is_never() ? nullptr : &timeout, nullptr);
    if (ready >= 0 || errno != EINTR) return CheckSystem(ready, "wait for the peer") > 0;
  }
}

Bell::Bell() : event_(CheckSystem(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")) {}

void Bell::Ring() const { eventfd_write(fd(), 1); }

void Bell::Silence() const {
  eventfd_t rings = 0;
  eventfd_read(fd(), &rings);
}

void RunAfterHangUp(Descriptor socket, std::move_only_function<void()> task) {
  PerProcess<HangUpWatcher>().Add(std::move(socket), std::move(task));
}

}  // namespace channel
}  // namespace loden

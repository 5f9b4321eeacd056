#pragma once

// File descriptors, and waiting for them.

#include <poll.h>

#include <functional>
#include <span>
#include <string_view>
#include <utility>

#include "loden/framework/channel/channel_error.h"

namespace loden {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  // Negative if there is none.
  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

// Two connected local sockets. Like all of Loden's descriptors, they are closed by exec().
std::pair<Descriptor, Descriptor> SocketPair();

namespace channel {

// Returns `result`, or throws the system's reason if it is negative.
int CheckSystem(int result, std::string_view action);

// Blocks until one of them has an event. False if the deadline came first.
bool Poll(std::span<pollfd> fds, Deadline deadline);

// Wakes whoever polls it, in any process that holds its descriptor.
class Bell {
 public:
  Bell();
  explicit Bell(Descriptor event) : event_(std::move(event)) {}

  int fd() const { return event_.get(); }
  void Ring() const;
  void Silence() const;

 private:
  Descriptor event_;
};

// Runs `task`, which must not throw, once every process has closed the other end of `socket`. A
// library thread waits for that, and exists only while there is such a task.
void RunAfterHangUp(Descriptor socket, std::move_only_function<void()> task);

}  // namespace channel
}  // namespace loden

#include "loden/framework/channel/connection.h"

#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <system_error>

#include "loden/core/fork.h"

namespace loden::channel {
namespace {

// Changes whenever the protocol or the layout of shared memory does.
constexpr std::string_view kGreeting = "loden channel 1\n";
constexpr size_t kMaxNoteBytes = 1 << 16;
constexpr size_t kTokenBytes = 16;

struct alignas(cmsghdr) DescriptorSpace {
  std::array<char, CMSG_SPACE(Connection::kMaxDescriptors * sizeof(int))> bytes;
};

// What the ends of connections within this process share.
struct ThisProcess {
  std::shared_ptr<void> Take(const std::string& token) {
    const std::lock_guard lock(mutex);
    auto offer = offers.extract(token);
    return offer ? std::move(offer.mapped()) : nullptr;
  }

  const std::string id = RandomBytes(kTokenBytes);
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<void>> offers;
};

template <typename T>
T SocketOption(int socket, int name) {
  T value{};
  socklen_t size = sizeof(value);
  CheckSystem(getsockopt(socket, SOL_SOCKET, name, &value, &size), "use the socket");
  return value;
}

void CollectDescriptors(msghdr& message, std::vector<Descriptor>& descriptors) {
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr;
       part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
      descriptors.emplace_back(fd);
    }
  }
  if ((message.msg_flags & MSG_CTRUNC) != 0) {
    Fail(Reason::kLocal, "cannot take the peer's shared memory: too many open files");
  }
  if (descriptors.size() > Connection::kMaxDescriptors) {
    Fail(Reason::kMalformed, "the peer sent too many descriptors");
  }
}

}  // namespace

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  CheckSystem(getentropy(bytes.data(), count), "get random bytes");
  return bytes;
}

Connection::Connection(Descriptor socket, Deadline deadline)
    : socket_(std::move(socket)),
      deadline_(deadline),
      is_local_(SocketOption<int>(socket_.get(), SO_DOMAIN) == AF_UNIX) {
  LODEN_REQUIRE(SocketOption<int>(socket_.get(), SO_TYPE) == SOCK_STREAM, kInvalidArgument,
                "a channel needs a stream socket");
  if (!is_local_) {
    Write(kGreeting);
  } else if (const uid_t user = SocketOption<ucred>(socket_.get(), SO_PEERCRED).uid;
             user != geteuid()) {
    Fail(Reason::kRefused, "the peer runs as user ", user, ", and this process as ", geteuid());
  } else {
    // Kernels before 5.3 have none, and there the socket alone tells of a death.
    const Descriptor self(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0)));
    const int fd = self.get();
    Write(std::string(kGreeting) + PerProcess<ThisProcess>().id, {&fd, fd >= 0 ? 1U : 0U});
  }
  Note theirs = Read();
  if (!theirs.bytes.starts_with(kGreeting)) {
    Fail(Reason::kMalformed, "the peer does not speak this version of Loden's protocol");
  }
  is_within_process_ = is_local_ && theirs.bytes.ends_with(PerProcess<ThisProcess>().id);
  if (!theirs.descriptors.empty()) peer_process_ = std::move(theirs.descriptors[0]);
}

void Connection::AwaitRetry(int16_t events) {
  if (errno == EINTR) return;
  if (errno != EAGAIN) {
    const std::string reason = std::generic_category().message(errno);
    Fail(Reason::kPeerGone, "the connection is lost: ", reason);
  }
  std::array fds = {pollfd{socket(), events, 0}, pollfd{peer_process(), POLLIN, 0}};
  if (!Poll(fds, deadline_)) Fail(Reason::kDeadline, "the peer did not answer in time");
  if (fds[0].revents == 0) Fail(Reason::kPeerGone, "the peer has died");
}

void Connection::Write(std::string_view bytes, std::span<const int> descriptors) {
  LODEN_REQUIRE(bytes.size() <= kMaxNoteBytes && descriptors.size() <= kMaxDescriptors, kOutOfRange,
                "a note of ", bytes.size(), " bytes and ", descriptors.size(), " descriptors");
  const auto size = static_cast<uint32_t>(bytes.size());
  std::string frame(reinterpret_cast<const char*>(&size), sizeof(size));
  frame += bytes;
  DescriptorSpace space{};
  for (size_t done = 0; done < frame.size();) {
    iovec rest{frame.data() + done, frame.size() - done};
    msghdr message{};
    message.msg_iov = &rest;
    message.msg_iovlen = 1;
    if (done == 0 && !descriptors.empty()) {
      message.msg_control = &space;
      message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
      cmsghdr* part = CMSG_FIRSTHDR(&message);
      part->cmsg_len = CMSG_LEN(descriptors.size_bytes());
      part->cmsg_level = SOL_SOCKET;
      part->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(part), descriptors.data(), descriptors.size_bytes());
    }
    const ssize_t sent = sendmsg(socket(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) {
      AwaitRetry(POLLOUT);
    } else {
      done += sent;
    }
  }
}

void Connection::ReadExactly(std::span<char> bytes, std::vector<Descriptor>& descriptors) {
  while (!bytes.empty()) {
    DescriptorSpace space;
    iovec rest{bytes.data(), bytes.size()};
    msghdr message{};
    message.msg_iov = &rest;
    message.msg_iovlen = 1;
    message.msg_control = &space;
    message.msg_controllen = sizeof(space);
    const ssize_t received = recvmsg(socket(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (received == 0) Fail(Reason::kPeerGone, "the peer closed the connection");
    if (received < 0) {
      AwaitRetry(POLLIN);
      continue;
    }
    CollectDescriptors(message, descriptors);
    bytes = bytes.subspan(received);
  }
}

Connection::Note Connection::Read() {
  Note note;
  uint32_t size = 0;
  ReadExactly({reinterpret_cast<char*>(&size), sizeof(size)}, note.descriptors);
  if (size > kMaxNoteBytes) Fail(Reason::kMalformed, "the peer does not speak Loden's protocol");
  note.bytes.resize(size);
  ReadExactly(note.bytes, note.descriptors);
  return note;
}

bool Connection::HasNote() const {
  pollfd readable{socket(), POLLIN, 0};
  return Poll({&readable, 1}, Deadline::Clock::now());
}

Connection::Note Connection::Exchange(std::string_view bytes, std::span<const int> descriptors) {
  Write(bytes, descriptors);
  Note theirs = Read();
  if (theirs.descriptors.size() != descriptors.size()) {
    Fail(Reason::kMalformed, "the peer sent ", theirs.descriptors.size(), " descriptors, not ",
         descriptors.size());
  }
  return theirs;
}

std::shared_ptr<void> Connection::ExchangeUntyped(std::shared_ptr<void> mine) {
  auto& process = PerProcess<ThisProcess>();
  const std::string token = RandomBytes(kTokenBytes);
  {
    const std::lock_guard lock(process.mutex);
    process.offers.emplace(token, std::move(mine));
  }
  try {
    std::shared_ptr<void> theirs = process.Take(Exchange(token).bytes);
    if (!Agree(theirs != nullptr)) Fail(Reason::kPeerGone, "the peer gave up");
    return theirs;
  } catch (...) {
    process.Take(token);
    throw;
  }
}

void Connection::HangUp() {
  shutdown(socket(), SHUT_RDWR);
  socket_ = {};
  peer_process_ = {};
}

}  // namespace loden::channel

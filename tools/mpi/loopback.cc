// Preloaded by mpirun.sh. Open MPI's launcher listens on every interface, and no setting keeps it
// to loopback, so this binds to loopback whatever would be bound to them all.

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

// NOLINTNEXTLINE(readability-*): the C library names it.
extern "C" int bind(int socket, const sockaddr* address, socklen_t size) noexcept {
  const auto bind_to = [&](const void* chosen, socklen_t chosen_size) {
    return static_cast<int>(syscall(SYS_bind, socket, chosen, chosen_size));
  };
  if (sockaddr_in v4{}; size >= sizeof(v4) && address->sa_family == AF_INET) {
    std::memcpy(&v4, address, sizeof(v4));
    if (v4.sin_addr.s_addr == htonl(INADDR_ANY)) v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return bind_to(&v4, sizeof(v4));
  }
  if (sockaddr_in6 v6{}; size >= sizeof(v6) && address->sa_family == AF_INET6) {
    std::memcpy(&v6, address, sizeof(v6));
    if (IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr)) v6.sin6_addr = in6addr_loopback;
    return bind_to(&v6, sizeof(v6));
  }
  return bind_to(address, size);
}

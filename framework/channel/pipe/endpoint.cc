#include "loden/framework/channel/pipe/endpoint.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <system_error>
#include <thread>
#include <vector>

namespace loden::channel {
namespace {

constexpr std::string_view kLocalScheme = "local://";
constexpr std::string_view kTcpScheme = "tcp://";
constexpr size_t kMaxNameBytes = 80;
constexpr size_t kNonceBytes = 32;
constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

struct Address {
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  Descriptor MakeSocket() const {
    return Descriptor(socket(storage.ss_family, SOCK_STREAM | kSocketFlags, 0));
  }

  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);
};

// In the abstract namespace, so that no file is left behind. Each user has names of their own.
Address LocalAddress(const std::string& name) {
  const std::string path = StrCat('\0', "loden/", geteuid(), '/', name);
  Address address{.size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size())};
  sockaddr_un local{.sun_family = AF_UNIX, .sun_path = {}};
  std::memcpy(local.sun_path, path.data(), path.size());
  std::memcpy(&address.storage, &local, sizeof(local));
  return address;
}

std::vector<Address> Resolve(const std::string& host, const std::string& port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int status = getaddrinfo(host.c_str(), port.c_str(), &hints, &found);
  LODEN_REQUIRE(status == 0, kNotFound, "cannot find the host '", host,
                "': ", gai_strerror(status));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list(found, freeaddrinfo);
  std::vector<Address> addresses;
  for (; found != nullptr; found = found->ai_next) {
    Address& address = addresses.emplace_back(Address{.size = found->ai_addrlen});
    std::memcpy(&address.storage, found->ai_addr, found->ai_addrlen);
  }
  return addresses;
}

void SetOption(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof(value));
}

// A host that vanishes sends nothing, so ask after it: 10 s of silence end the connection.
void TuneTcp(const Descriptor& socket) {
  SetOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  SetOption(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPIDLE, 5);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPCNT, 5);
}

// Zero, or why not.
int TryToConnect(const Descriptor& socket, const Address& address, Deadline deadline) {
  while (connect(socket.get(), address.get(), address.size) != 0) {
    if (errno == EINPROGRESS) {
      pollfd writable{socket.get(), POLLOUT, 0};
      if (!Poll({&writable, 1}, deadline)) return ETIMEDOUT;
      int error = 0;
      socklen_t size = sizeof(error);
      return getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
    }
    // A local listener's queue is full, and there is nothing to poll for.
    if (errno != EAGAIN) return errno;
    if (deadline.HasPassed()) return ETIMEDOUT;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return 0;
}

std::string Proof(const std::string& secret, const std::string& statement) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned int size = 0;
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
           reinterpret_cast<const unsigned char*>(statement.data()), statement.size(),
           digest.data(), &size) == nullptr) {
    Fail(Reason::kLocal, "OpenSSL cannot compute HMAC-SHA256");
  }
  return {digest.begin(), digest.begin() + size};
}

bool SameInConstantTime(const std::string& a, const std::string& b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace

Endpoint::Endpoint(std::string_view url, std::string secret)
    : is_local_(url.starts_with(kLocalScheme)), secret_(std::move(secret)) {
  if (is_local_) {
    name_ = url.substr(kLocalScheme.size());
    LODEN_REQUIRE(name_.size() <= kMaxNameBytes, kOutOfRange, "a local name of ", name_.size(),
                  " bytes passes the limit of ", kMaxNameBytes);
    return;
  }
  const size_t colon = url.rfind(':');
  uint16_t port = 0;
  const char* last = url.data() + url.size();
  const auto [end, error] = std::from_chars(url.data() + (colon + 1), last, port);
  LODEN_REQUIRE(url.starts_with(kTcpScheme) && error == std::errc() && end == last,
                kInvalidArgument, "'", url,
                "' is not a pipe's URL: write one like local://name or tcp://host:port");
  LODEN_REQUIRE(!secret_.empty(), kInvalidArgument, url, " needs a secret in its PipeOptions");
  name_ = url.substr(kTcpScheme.size(), colon - kTcpScheme.size());
  if (name_.starts_with('[') && name_.ends_with(']')) name_ = name_.substr(1, name_.size() - 2);
  if (name_.empty()) name_ = "127.0.0.1";
  port_ = std::to_string(port);
}

std::string Endpoint::url() const {
  if (is_local_) return StrCat(kLocalScheme, name_);
  return StrCat(kTcpScheme, name_.contains(':') ? '[' + name_ + ']' : name_, ':', port_);
}

Descriptor Endpoint::Listen() {
  if (name_.empty()) {
    for (const char byte : RandomBytes(16)) name_ += static_cast<char>('a' + (byte & 15));
  }
  int error = 0;
  for (Address address : is_local_ ? std::vector{LocalAddress(name_)} : Resolve(name_, port_)) {
    Descriptor socket = address.MakeSocket();
    SetOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(socket.get(), address.get(), address.size) != 0 ||
        listen(socket.get(), SOMAXCONN) != 0) {
      error = errno;
      continue;
    }
    std::array<char, NI_MAXSERV> port{};
    if (!is_local_ &&
        getsockname(socket.get(), const_cast<sockaddr*>(address.get()), &address.size) == 0 &&
        getnameinfo(address.get(), address.size, nullptr, 0, port.data(), port.size(),
                    NI_NUMERICSERV) == 0) {
      port_ = port.data();
    }
    return socket;
  }
  throw ChannelError(
      Reason::kLocal,
      StrCat("cannot listen at ", url(), ": ", std::generic_category().message(error)),
      error == EADDRINUSE ? ErrorCode::kAlreadyExists : ErrorCode::kFailedPrecondition);
}

Descriptor Endpoint::Connect(Deadline deadline) const {
  int error = 0;
  for (const Address& address :
       is_local_ ? std::vector{LocalAddress(name_)} : Resolve(name_, port_)) {
    Descriptor socket = address.MakeSocket();
    error = socket.get() < 0 ? errno : TryToConnect(socket, address, deadline);
    if (error != 0) continue;
    if (!is_local_) TuneTcp(socket);
    return socket;
  }
  Fail(error == ETIMEDOUT ? Reason::kDeadline : Reason::kRefused, "cannot connect to ", url(), ": ",
       std::generic_category().message(error));
}

Descriptor Endpoint::Accept(const Descriptor& listening) const {
  const int fd = accept4(listening.get(), nullptr, nullptr, kSocketFlags);
  if (fd < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED)) return {};
  Descriptor socket(CheckSystem(fd, "accept a connection"));
  if (!is_local_) TuneTcp(socket);
  return socket;
}

void Endpoint::ProveToListener(Connection& listener) const {
  if (is_local_) return;
  const std::string mine = RandomBytes(kNonceBytes);
  const std::string nonces = mine + listener.Exchange(mine).bytes;
  const std::string answer = listener.Exchange(Proof(secret_, "client" + nonces)).bytes;
  if (!SameInConstantTime(answer, Proof(secret_, "listener" + nonces))) {
    Fail(Reason::kRefused, "the listener at ", url(), " has another secret");
  }
}

void Endpoint::ProveToClient(Connection& client) const {
  if (is_local_) return;
  const std::string mine = RandomBytes(kNonceBytes);
  const std::string nonces = client.Exchange(mine).bytes + mine;
  const bool knows = SameInConstantTime(client.Read().bytes, Proof(secret_, "client" + nonces));
  client.Write(knows ? Proof(secret_, "listener" + nonces) : "");
  if (!knows) Fail(Reason::kRefused, "the client has another secret");
}

}  // namespace loden::channel

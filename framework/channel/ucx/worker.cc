#include "loden/framework/channel/ucx/worker.h"

#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <ucs/debug/debug.h>

#include <array>
#include <csignal>

#include "loden/framework/channel/wire.h"

namespace loden::channel::ucx {
namespace {

using namespace std::chrono_literals;

constexpr uint8_t kGreetingLane = 255;
// Closing by force is local work. This only keeps a fault in a transport from hanging the program.
constexpr auto kLongestClose = 1s;

// UCX installs handlers as it is loaded, just before this plugin. This puts the program's back.
[[gnu::constructor]] void RestoreSignalHandlers() {
  const auto library_of = [](auto* function) {
    Dl_info info{};
    return dladdr(reinterpret_cast<void*>(function), &info) != 0 ? info.dli_fbase : nullptr;
  };
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 &&
        library_of(action.sa_handler) == library_of(&ucs_debug_disable_signal)) {
      ucs_debug_disable_signal(signal);
    }
  }
}

void Check(ucs_status_t status, std::string_view action, Reason reason = Reason::kLocal) {
  if (status != UCS_OK) Fail(reason, "UCX cannot ", action, ": ", ucs_status_string(status));
}

void CheckTransfer(ucs_status_t status) {
  if (status == UCS_ERR_MESSAGE_TRUNCATED) return;
  Check(status, "reach the peer", status == UCS_ERR_NO_MEMORY ? Reason::kLocal : Reason::kPeerGone);
}

bool IsOnLoopback(const Connection& peer) {
  if (peer.is_local()) return true;
  sockaddr_storage address{};
  socklen_t size = sizeof(address);
  CheckSystem(getsockname(peer.socket(), reinterpret_cast<sockaddr*>(&address), &size),
              "use the socket");
  if (address.ss_family == AF_INET) {
    return ntohl(reinterpret_cast<sockaddr_in&>(address).sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  const in6_addr& host = reinterpret_cast<sockaddr_in6&>(address).sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&host) ||
         (IN6_IS_ADDR_V4MAPPED(&host) && host.s6_addr[12] == IN_LOOPBACKNET);
}

ucp_context_h MakeContext(bool on_loopback) {
  ucp_config_t* read = nullptr;
  Check(ucp_config_read(nullptr, nullptr, &read), "read its settings");
  const std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)> config(read, ucp_config_release);
  if (on_loopback) {
    // UCX would listen on every interface. TCP needs no registration cache, which hooks mmap.
    for (const auto& [name, value] : {std::pair("TLS", "tcp"), std::pair("NET_DEVICES", "lo"),
                                      std::pair("RCACHE_ENABLE", "n")}) {
      Check(ucp_config_modify(config.get(), name, value), "keep to loopback");
    }
  }
  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES;
  params.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  Check(ucp_init(&params, config.get(), &context), "start");
  return context;
}

std::string AddressOf(ucp_worker_h worker) {
  ucp_worker_attr_t attributes{};
  attributes.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS;
  Check(ucp_worker_query(worker, &attributes), "give its address");
  std::string address(reinterpret_cast<const char*>(attributes.address), attributes.address_length);
  ucp_worker_release_address(worker, attributes.address);
  return address;
}

ucp_request_param_t ForHostMemory() {
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE;
  params.memory_type = UCS_MEMORY_TYPE_HOST;
  return params;
}

}  // namespace

Request::Request(ucs_status_ptr_t started) {
  if (UCS_PTR_IS_PTR(started)) {
    pending_.reset(started);
  } else {
    CheckTransfer(UCS_PTR_STATUS(started));
  }
}

bool Request::IsDone() {
  if (pending_ == nullptr) return true;
  const ucs_status_t status = ucp_request_check_status(pending_.get());
  if (status == UCS_INPROGRESS) return false;
  CheckTransfer(status);
  pending_ = nullptr;
  return true;
}

Worker::Worker(Connection& peer) {
  context_.reset(MakeContext(IsOnLoopback(peer)));
  ucp_worker_params_t params{};
  params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  Check(ucp_worker_create(context_.get(), &params, &worker), "make a worker");
  worker_.reset(worker);
  Check(ucp_worker_get_efd(worker, &event_fd_), "give a descriptor to wait on");

  own_tag_ = WireReader(RandomBytes(sizeof(own_tag_))).Integer();
  WireWriter mine;
  mine.Integer(static_cast<int64_t>(own_tag_)).Text(AddressOf(worker));
  const std::string answer = peer.Exchange(mine.bytes()).bytes;
  WireReader theirs(answer);
  peer_tag_ = theirs.Integer();

  ucp_ep_params_t endpoint{};
  endpoint.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                        UCP_EP_PARAM_FIELD_ERR_HANDLER;
  endpoint.address = reinterpret_cast<const ucp_address_t*>(theirs.Text().data());
  endpoint.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  endpoint.err_handler.arg = &peer_status_;
  endpoint.err_handler.cb = [](void* out, ucp_ep_h /*endpoint*/, ucs_status_t status) {
    *static_cast<ucs_status_t*>(out) = status;
  };
  Check(ucp_ep_create(worker, &endpoint, &endpoint_), "reach the peer", Reason::kRefused);
  Greet(peer);
}

// UCX would print a warning for each message that nobody has asked for.
Worker::~Worker() {
  Disconnect();
  const ucp_request_param_t params = ForHostMemory();
  ucp_tag_recv_info_t info{};
  while (ucp_tag_message_h message = ucp_tag_probe_nb(worker_.get(), 0, 0, /*remove=*/1, &info)) {
    Abandon(ucp_tag_msg_recv_nbx(worker_.get(), nullptr, 0, message, &params));
  }
}

// Connecting takes work at both ends, and later one of them may be idle.
void Worker::Greet(Connection& peer) {
  Request sent;
  Request received;
  try {
    sent = Send(kGreetingLane, nullptr, 0);
    received = Receive(kGreetingLane, nullptr, 0);
    bool has_confirmed = false;
    while (!has_confirmed || !peer.HasNote()) {
      if (Progress()) continue;
      if (!has_confirmed && sent.IsDone() && received.IsDone()) {
        peer.Write("");
        has_confirmed = true;
      }
      std::array fds = {pollfd{peer.socket(), POLLRDHUP, 0}};
      if (Poll(fds, 200us) && !has_confirmed) Fail(Reason::kPeerGone, "the peer has left");
      if (peer.deadline().HasPassed())
        Fail(Reason::kDeadline, "UCX did not reach the peer in time");
    }
    peer.Read();
  } catch (...) {
    Disconnect();
    Cancel(sent);
    Cancel(received);
    throw;
  }
}

Request Worker::Send(uint8_t lane, const void* data, size_t bytes) {
  const ucp_request_param_t params = ForHostMemory();
  return Request(ucp_tag_send_nbx(endpoint_, data, bytes, peer_tag_ + lane, &params));
}

Request Worker::Receive(uint8_t lane, void* data, size_t bytes) {
  const ucp_request_param_t params = ForHostMemory();
  return Request(
      ucp_tag_recv_nbx(worker_.get(), data, bytes, own_tag_ + lane, ~ucp_tag_t{0}, &params));
}

void Worker::CheckPeer() const { CheckTransfer(peer_status_); }

void Worker::Watch(Wakeups& wakeups) {
  const ucs_status_t status = ucp_worker_arm(worker_.get());
  if (status == UCS_ERR_BUSY) {
    wakeups.needs_polling = true;
    return;
  }
  Check(status, "wait");
  wakeups.readable.push_back(event_fd_);
}

void Worker::Disconnect() noexcept {
  if (endpoint_ == nullptr) return;
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  params.flags = UCP_EP_CLOSE_FLAG_FORCE;
  Abandon(ucp_ep_close_nbx(std::exchange(endpoint_, nullptr), &params));
}

void Worker::Abandon(ucs_status_ptr_t started) noexcept {
  if (!UCS_PTR_IS_PTR(started)) return;
  Request request(started);
  Cancel(request);
}

void Worker::Cancel(Request& request) noexcept {
  void* pending = request.pending_.get();
  if (pending == nullptr) return;
  ucp_request_cancel(worker_.get(), pending);
  const Deadline deadline = kLongestClose;
  while (ucp_request_check_status(pending) == UCS_INPROGRESS && !deadline.HasPassed()) Progress();
  request.pending_ = nullptr;
}

}  // namespace loden::channel::ucx

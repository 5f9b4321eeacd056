#pragma once

#include <ucp/api/ucp.h>

#include <cstdint>
#include <memory>

#include "loden/framework/channel/connection.h"
#include "loden/framework/channel/link.h"

namespace loden::channel::ucx {

// A send or a receive that UCX has been asked for. It must not outlive its Worker.
class Request {
 public:
  Request() = default;
  explicit Request(ucs_status_ptr_t started);

  // Throws if it failed. A receive that was too short for its message is done.
  bool IsDone();

 private:
  friend class Worker;

  std::unique_ptr<void, void (*)(void*)> pending_{nullptr, ucp_request_free};
};

// A UCX worker, with its endpoint at one peer. Messages of one lane match in order.
class Worker {
 public:
  // Both ends make theirs together. For a peer on this host it uses only TCP on loopback.
  explicit Worker(Connection& peer);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  Request Send(uint8_t lane, const void* data, size_t bytes);
  Request Receive(uint8_t lane, void* data, size_t bytes);

  // Whether anything happened.
  bool Progress() { return ucp_worker_progress(worker_.get()) != 0; }
  // Throws if the peer is lost.
  void CheckPeer() const;
  void Watch(Wakeups& wakeups);

  // To give up: disconnect, and then cancel each request.
  void Disconnect() noexcept;
  void Cancel(Request& request) noexcept;

 private:
  void Greet(Connection& peer);
  void Abandon(ucs_status_ptr_t started) noexcept;

  std::unique_ptr<ucp_context, void (*)(ucp_context_h)> context_{nullptr, ucp_cleanup};
  std::unique_ptr<ucp_worker, void (*)(ucp_worker_h)> worker_{nullptr, ucp_worker_destroy};
  ucp_ep_h endpoint_ = nullptr;
  int event_fd_ = -1;
  // UCX lets anyone connect, so each end takes only messages with a tag that it told its peer.
  uint64_t own_tag_ = 0;
  uint64_t peer_tag_ = 0;
  ucs_status_t peer_status_ = UCS_OK;
};

}  // namespace loden::channel::ucx

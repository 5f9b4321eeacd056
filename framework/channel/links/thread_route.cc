// The device channel "thread", within a process: the receiver copies from the sender's buffer.

#include <glog/logging.h>

#include <mutex>

#include "loden/framework/channel/links/device_link.h"

namespace loden::channel {
namespace {

// The buffer that a sender lets the receiver read.
struct Loan {
  std::mutex mutex;
  // A sender lends one at a time, until its receipt comes.
  const void* data = nullptr;
  Place device;
  bool is_recalled = false;
  Event last_read;
};

class ThreadRoute final : public Route {
 public:
  ThreadRoute(std::shared_ptr<Loan> lent, std::shared_ptr<Loan> borrowed)
      : lent_(std::move(lent)), borrowed_(std::move(borrowed)) {}

  ~ThreadRoute() override {
    const std::lock_guard lock(lent_->mutex);
    lent_->is_recalled = true;
    try {
      lent_->last_read.Drain();
    } catch (const Error& error) {
      VLOG(1) << "closing a channel whose device has failed: " << error.what();
    }
  }

  size_t piece_bytes() const override { return SIZE_MAX; }

  CpuBuffer Pack(const CudaBuffer& piece, size_t /*index*/) override {
    const std::lock_guard lock(lent_->mutex);
    lent_->data = piece.data;
    lent_->device = piece.device;
    return {};
  }

  CpuBuffer Inbox(const CudaBuffer& /*piece*/, size_t /*index*/) override { return {}; }

  void Unpack(const CudaBuffer& piece, size_t /*index*/) override {
    const std::lock_guard lock(borrowed_->mutex);
    if (borrowed_->is_recalled) Fail(Reason::kPeerGone, "the peer has closed");
    CopyToPiece(piece, borrowed_->data, borrowed_->device);
    borrowed_->last_read = piece.stream.Record();
  }

 private:
  std::shared_ptr<Loan> lent_;
  std::shared_ptr<Loan> borrowed_;
};

class ThreadContext final : public CudaChannelContext {
  int priority() const override { return 300; }

  bool Reaches(const Connection& peer, const ChannelOptions& /*options*/) const override {
    return peer.is_within_process();
  }

  std::unique_ptr<Link<CudaBuffer>> OpenLink(Connection& peer,
                                             const ChannelOptions& options) const override {
    if (!SharesBackend(peer, options.device)) return nullptr;
    const auto lent = std::make_shared<Loan>();
    return OpenDeviceLink(peer, options,
                          std::make_unique<ThreadRoute>(lent, peer.ExchangeObject(lent)));
  }
};

constexpr ThreadContext kContext;
LODEN_REGISTER(ChannelRegistry<CudaBuffer>(), "thread", &kContext);

}  // namespace
}  // namespace loden::channel

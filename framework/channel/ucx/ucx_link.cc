// The CPU channel "ucx", between hosts. For each transfer the sender sends its length and, without
// waiting, its bytes. The receiver answers with its own length when it has them.

#include <algorithm>
#include <deque>
#include <optional>

#include "loden/framework/channel/channel_context.h"
#include "loden/framework/channel/ucx/worker.h"

namespace loden::channel::ucx {
namespace {

constexpr uint8_t kHeaderLane = 0;
constexpr uint8_t kBytesLane = 1;
constexpr uint8_t kAnswerLane = 2;

// Transfers under way in each direction. It bounds what UCX holds for a receiver that is not ready.
constexpr size_t kWindow = 64;

struct Header {
  uint64_t whole_length = 0;
  uint64_t bytes = 0;
};

// One transfer, at either end.
struct Flight {
  Header header;
  uint64_t answer = 0;
  Request header_request;
  Request bytes_request;
  Request answer_request;
};

class UcxLink final : public Link<CpuBuffer> {
 public:
  explicit UcxLink(Connection& peer) : worker_(std::in_place, peer) {}

  // The worker goes before the headers that it may be writing to.
  ~UcxLink() override {
    worker_->Disconnect();
    for (std::deque<Flight>* flights : {&outgoing_, &incoming_}) {
      for (Flight& flight : *flights) {
        worker_->Cancel(flight.header_request);
        worker_->Cancel(flight.bytes_request);
        worker_->Cancel(flight.answer_request);
      }
    }
    worker_.reset();
  }

  // A failure is thrown only when nothing more has finished, since a peer may close as soon as it
  // has all that it wanted.
  bool Advance() override {
    bool advanced = worker_->Progress();
    try {
      AdvanceReceives(advanced);
    } catch (const ChannelError&) {
      if (!advanced) throw;
    }
    try {
      AdvanceSends(advanced);
    } catch (const ChannelError&) {
      if (!advanced) throw;
    }
    if (!advanced) worker_->CheckPeer();
    return advanced;
  }

  void Watch(Wakeups& wakeups) override { worker_->Watch(wakeups); }

 private:
  void AdvanceSends(bool& advanced) {
    for (; !outgoing_.empty(); outgoing_.pop_front(), advanced = true) {
      Flight& flight = outgoing_.front();
      if (!flight.answer_request.IsDone() || !flight.header_request.IsDone() ||
          !flight.bytes_request.IsDone()) {
        break;
      }
      FinishOldest(sends_, flight.answer);
    }
    for (; outgoing_.size() < std::min(sends_.size(), kWindow); advanced = true) {
      const Transfer<CpuBuffer>& transfer = *sends_[outgoing_.size()];
      const auto [data, bytes] = transfer.buffer;
      Flight& flight = outgoing_.emplace_back();
      flight.header = {transfer.whole_length, bytes};
      flight.answer_request = worker_->Receive(kAnswerLane, &flight.answer, sizeof(flight.answer));
      flight.header_request = worker_->Send(kHeaderLane, &flight.header, sizeof(flight.header));
      if (bytes > 0) flight.bytes_request = worker_->Send(kBytesLane, data, bytes);
    }
  }

  void AdvanceReceives(bool& advanced) {
    for (; incoming_.size() < std::min(receives_.size(), kWindow); advanced = true) {
      Flight& flight = incoming_.emplace_back();
      flight.header_request = worker_->Receive(kHeaderLane, &flight.header, sizeof(flight.header));
    }
    for (; announced_ < incoming_.size() && incoming_[announced_].header_request.IsDone();
         ++announced_, advanced = true) {
      ReceiveBytes(incoming_[announced_], *receives_[announced_]);
    }
    for (; answered_ < announced_ && incoming_[answered_].bytes_request.IsDone();
         ++answered_, advanced = true) {
      Flight& flight = incoming_[answered_];
      flight.answer_request = worker_->Send(kAnswerLane, &flight.answer, sizeof(flight.answer));
    }
    for (; answered_ > 0 && incoming_.front().answer_request.IsDone();
         --answered_, --announced_, advanced = true) {
      FinishOldest(receives_, incoming_.front().header.whole_length);
      incoming_.pop_front();
    }
  }

  void ReceiveBytes(Flight& flight, const Transfer<CpuBuffer>& transfer) {
    const bool matches = flight.header.whole_length == transfer.whole_length;
    if (matches && flight.header.bytes != transfer.buffer.length) {
      Fail(Reason::kMalformed, "the peer cuts its transfers into other pieces");
    }
    flight.answer = transfer.whole_length;
    if (flight.header.bytes == 0) return;
    // UCX drops a message that does not fit.
    const CpuBuffer to = matches ? transfer.buffer : CpuBuffer();
    flight.bytes_request = worker_->Receive(kBytesLane, to.data, to.length);
  }

  std::optional<Worker> worker_;
  std::deque<Flight> outgoing_;
  std::deque<Flight> incoming_;
  // Of the incoming ones.
  size_t announced_ = 0;
  size_t answered_ = 0;
};

class UcxContext final : public CpuChannelContext {
  int priority() const override { return 100; }

  bool Reaches(const Connection& /*peer*/, const ChannelOptions& /*options*/) const override {
    return true;
  }

  std::unique_ptr<Link<CpuBuffer>> OpenLink(Connection& peer,
                                            const ChannelOptions& /*options*/) const override {
    return std::make_unique<UcxLink>(peer);
  }
};

constexpr UcxContext kContext;
LODEN_REGISTER(ChannelRegistry<CpuBuffer>(), "ucx", &kContext);

}  // namespace
}  // namespace loden::channel::ucx

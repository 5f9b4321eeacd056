#include "loden/framework/channel/links/device_link.h"

#include <glog/logging.h>

#include <algorithm>
#include <optional>

#include "loden/core/arithmetic.h"
#include "loden/core/backend.h"

namespace loden::channel {
namespace {

// The oldest transfer of one direction. Each piece is begun, handed on and ended in turn: a sender
// copies and then sends, and a receiver receives and then copies. Last comes an empty receipt,
// which the receiver asks for when its copies are done.
struct Flow {
  struct Piece {
    Transfer<CpuBuffer> parcel;
    Event copied;
  };

  explicit Flow(Place device) : stream(Stream::Create(device)) {}

  Piece& at(size_t index) { return pieces[index % Route::kWindow]; }
  bool has_room() const { return begun < count && begun - ended < Route::kWindow; }

  const Stream stream;
  bool is_started = false;
  bool awaits_event = false;
  size_t count = 0;
  size_t begun = 0;
  size_t handed_on = 0;
  size_t ended = 0;
  std::array<Piece, Route::kWindow> pieces;
  std::optional<Transfer<CpuBuffer>> receipt;
};

// It queues a copy only once the buffer's stream has reached the transfer, and on a stream of its
// own. So closing never waits for the user's work, and never leaves a user's stream waiting.
class DeviceLink final : public Link<CudaBuffer> {
 public:
  DeviceLink(Place device, std::unique_ptr<Link<CpuBuffer>> carrier, std::unique_ptr<Route> route)
      : route_(std::move(route)), out_(device), in_(device), carrier_(std::move(carrier)) {}

  ~DeviceLink() override {
    carrier_ = nullptr;
    for (const Flow* flow : {&out_, &in_}) {
      try {
        if (flow->is_started) flow->stream.Synchronize();
      } catch (const Error& error) {
        VLOG(1) << "closing a channel whose device has failed: " << error.what();
      }
    }
  }

  bool Advance() override {
    bool advanced = carrier_->Advance();
    out_.awaits_event = in_.awaits_event = false;
    while (!sends_.empty() && StepSend()) advanced = true;
    while (!receives_.empty() && StepReceive()) advanced = true;
    return advanced;
  }

  void Watch(Wakeups& wakeups) override {
    carrier_->Watch(wakeups);
    wakeups.needs_polling |= out_.awaits_event || in_.awaits_event;
  }

 private:
  static bool Passed(Flow& flow, const Event& event) {
    const bool happened = HasHappened(event);
    flow.awaits_event |= !happened;
    return happened;
  }

  bool Start(Flow& flow, const Transfer<CudaBuffer>& transfer) {
    if (!Passed(flow, transfer.ready)) return false;
    flow.count = CeilDiv(transfer.buffer.length, route_->piece_bytes());
    flow.begun = flow.handed_on = flow.ended = 0;
    flow.receipt.reset();
    flow.is_started = true;
    return true;
  }

  CudaBuffer PieceOf(const CudaBuffer& whole, size_t index, const Flow& flow) const {
    const size_t at = index * route_->piece_bytes();
    return {static_cast<std::byte*>(whole.data) + at,
            std::min(route_->piece_bytes(), whole.length - at), whole.device, flow.stream};
  }

  static bool Finish(Flow& flow, Queue& queue, const Transfer<CpuBuffer>& last) {
    // A sender has begun copies that turn out not to be wanted.
    if (!last.lengths_match()) flow.stream.Synchronize();
    flow.is_started = false;
    FinishOldest(queue, last.peer_length);
    return true;
  }

  // Only the first parcel goes until the lengths are known to match, so that both ends have passed
  // exactly one if they do not.
  bool StepSend() {
    const CudaBuffer& whole = sends_.front()->buffer;
    if (!out_.is_started) return Start(out_, *sends_.front());
    if (out_.has_room()) {
      const size_t index = out_.begun++;
      const CpuBuffer parcel = route_->Pack(PieceOf(whole, index, out_), index);
      out_.at(index) = {{parcel, whole.length}, out_.stream.Record()};
      return true;
    }
    if (out_.handed_on < out_.begun && (out_.handed_on == 0 || out_.ended > 0) &&
        Passed(out_, out_.at(out_.handed_on).copied)) {
      carrier_->Send(out_.at(out_.handed_on++).parcel);
      return true;
    }
    if (out_.ended < out_.handed_on && out_.at(out_.ended).parcel.done) {
      const Transfer<CpuBuffer>& parcel = out_.at(out_.ended++).parcel;
      return parcel.lengths_match() || Finish(out_, sends_, parcel);
    }
    if (out_.ended < out_.count) return false;
    if (out_.receipt) return out_.receipt->done && Finish(out_, sends_, *out_.receipt);
    carrier_->Send(out_.receipt.emplace(CpuBuffer(), whole.length));
    return true;
  }

  bool StepReceive() {
    const CudaBuffer& whole = receives_.front()->buffer;
    if (!in_.is_started) return Start(in_, *receives_.front());
    if (in_.has_room() && (in_.begun == 0 || in_.handed_on > 0)) {
      const size_t index = in_.begun++;
      in_.at(index).parcel = {route_->Inbox(PieceOf(whole, index, in_), index), whole.length};
      carrier_->Receive(in_.at(index).parcel);
      return true;
    }
    if (in_.handed_on < in_.begun && in_.at(in_.handed_on).parcel.done) {
      const size_t index = in_.handed_on++;
      Flow::Piece& piece = in_.at(index);
      if (!piece.parcel.lengths_match()) {
        if (index > 0) Fail(Reason::kMalformed, "the peer changed a transfer's length");
        return Finish(in_, receives_, piece.parcel);
      }
      route_->Unpack(PieceOf(whole, index, in_), index);
      piece.copied = in_.stream.Record();
      return true;
    }
    if (in_.ended < in_.handed_on && Passed(in_, in_.at(in_.ended).copied)) {
      ++in_.ended;
      return true;
    }
    if (in_.ended < in_.count) return false;
    if (in_.receipt) return in_.receipt->done && Finish(in_, receives_, *in_.receipt);
    carrier_->Receive(in_.receipt.emplace(CpuBuffer(), whole.length));
    return true;
  }

  const std::unique_ptr<Route> route_;
  Flow out_;
  Flow in_;
  std::unique_ptr<Link<CpuBuffer>> carrier_;
};

}  // namespace

void CopyFromPiece(const CudaBuffer& piece, void* to, Place to_place) {
  piece.device.backend().Copy(piece.stream.native(), to, to_place, piece.data, piece.device,
                              piece.length);
}

void CopyToPiece(const CudaBuffer& piece, const void* from, Place from_place) {
  piece.device.backend().Copy(piece.stream.native(), piece.data, piece.device, from, from_place,
                              piece.length);
}

bool SharesBackend(Connection& peer, Place device) {
  return peer.Exchange(device.backend_name()).bytes == device.backend_name();
}

std::unique_ptr<Link<CudaBuffer>> OpenDeviceLink(Connection& peer, const ChannelOptions& options,
                                                 std::unique_ptr<Route> route) {
  auto carrier = OpenBestLink<CpuBuffer>(peer, {.kind = options.carrier}).link;
  return std::make_unique<DeviceLink>(options.device, std::move(carrier), std::move(route));
}

}  // namespace loden::channel

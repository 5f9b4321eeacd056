// The device channel "ipc", between processes, for a back end that has an InterProcess. The sender
// copies into a device block of the channel's own, which the receiver has opened. The user's memory
// is never exported: a handle would expose its neighbours, and not all memory can have one.

#include <glog/logging.h>

#include "loden/core/backend.h"
#include "loden/core/inter_process/inter_process.h"
#include "loden/core/janitor.h"
#include "loden/framework/channel/links/device_link.h"

namespace loden::channel {
namespace {

constexpr size_t kPieceBytes = 4 << 20;
// A sender runs a window ahead of the parcels that were taken, and a receiver asks for a parcel
// only when it has copied the piece a window before. So a slot is free again after two windows.
constexpr size_t kSlots = 2 * Route::kWindow;
constexpr size_t kBlockBytes = kSlots * kPieceBytes;

using Block = std::unique_ptr<void, std::function<void(void*)>>;

class IpcRoute final : public Route {
 public:
  explicit IpcRoute(Place device)
      : device_(device), backend_(device.backend()), sharing_(*backend_.inter_process()) {}

  // A block must be closed by the peer before it is freed. Each end says that it has by hanging up
  // a socket, as it also does by dying. Both calls may wait for the whole device, so they are left
  // to other threads.
  ~IpcRoute() override {
    try {
      if (theirs_ != nullptr) {
        auto held = std::make_shared<std::pair<Descriptor, Block>>(std::move(our_hold_),
                                                                   std::move(theirs_));
        RunAfter(std::chrono::milliseconds(0), [held = std::move(held)] {
          held->second = nullptr;
          held->first = {};
        });
      }
      if (mine_ != nullptr && their_hold_.get() >= 0) {
        RunAfterHangUp(std::move(their_hold_), [block = std::move(mine_)] {});
      }
    } catch (const std::exception& error) {
      LOG(ERROR) << "freed a channel's device memory early: " << error.what();
    }
  }

  // False at both ends if either fails, as when the two devices cannot reach each other.
  bool Connect(Connection& peer) {
    std::string handle;
    const bool exported = Try([&] { handle = Export(); });
    auto [watched, given] = SocketPair();
    Connection::Note note = peer.Exchange(handle, std::array{given.get()});
    their_hold_ = std::move(watched);
    our_hold_ = std::move(note.descriptors[0]);
    return peer.Agree(exported && !note.bytes.empty() && Try([&] { Open(note.bytes); }));
  }

  size_t piece_bytes() const override { return kPieceBytes; }

  CpuBuffer Pack(const CudaBuffer& piece, size_t index) override {
    CopyFromPiece(piece, SlotIn(mine_, index), device_);
    return {};
  }

  CpuBuffer Inbox(const CudaBuffer& /*piece*/, size_t /*index*/) override { return {}; }

  void Unpack(const CudaBuffer& piece, size_t index) override {
    CopyToPiece(piece, SlotIn(theirs_, index), device_);
  }

 private:
  static std::byte* SlotIn(const Block& block, size_t index) {
    return static_cast<std::byte*>(block.get()) + index % kSlots * kPieceBytes;
  }

  template <typename Step>
  bool Try(const Step& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      LOG(WARNING) << "cannot share memory of " << device_ << " with the peer: " << error.what();
      return false;
    }
  }

  std::string Export() {
    const int device = device_.device();
    mine_ = Block(backend_.Allocate(device, MemoryKind::kDevice, kBlockBytes),
                  [&backend = backend_, &sharing = sharing_, device](void* block) {
                    sharing.Withdraw(block);
                    backend.Free(device, MemoryKind::kDevice, block, kBlockBytes);
                  });
    if (mine_ == nullptr) throw OutOfMemory("there is no room for the channel's block");
    return sharing_.Export(device, mine_.get(), kBlockBytes);
  }

  void Open(std::string_view handle) {
    const int device = device_.device();
    theirs_ = Block(
        sharing_.Open(device, handle, kBlockBytes),
        [&sharing = sharing_, device](void* block) { sharing.Close(device, block, kBlockBytes); });
  }

  Place device_;
  Backend& backend_;
  InterProcess& sharing_;
  Block mine_;
  Block theirs_;
  Descriptor their_hold_;
  Descriptor our_hold_;
};

class IpcContext final : public CudaChannelContext {
  int priority() const override { return 200; }

  bool Reaches(const Connection& peer, const ChannelOptions& options) const override {
    return peer.is_local() && !peer.is_within_process() &&
           options.device.backend().inter_process() != nullptr;
  }

  std::unique_ptr<Link<CudaBuffer>> OpenLink(Connection& peer,
                                             const ChannelOptions& options) const override {
    if (!SharesBackend(peer, options.device)) return nullptr;
    auto route = std::make_unique<IpcRoute>(options.device);
    return route->Connect(peer) ? OpenDeviceLink(peer, options, std::move(route)) : nullptr;
  }
};

constexpr IpcContext kContext;
LODEN_REGISTER(ChannelRegistry<CudaBuffer>(), "ipc", &kContext);

}  // namespace
}  // namespace loden::channel

// The device channel "staged": through pinned memory at both ends, over any CPU channel.

#include "loden/framework/channel/links/device_link.h"
#include "loden/memory/default_allocator.h"

namespace loden::channel {
namespace {

constexpr size_t kPieceBytes = 1 << 20;

class StagedRoute final : public Route {
 public:
  explicit StagedRoute(Place device) : device_(device) {}

  size_t piece_bytes() const override { return kPieceBytes; }

  CpuBuffer Pack(const CudaBuffer& piece, size_t index) override {
    void* staging = SlotIn(outgoing_, index);
    CopyFromPiece(piece, staging, Place());
    return {staging, piece.length};
  }

  CpuBuffer Inbox(const CudaBuffer& piece, size_t index) override {
    return {SlotIn(incoming_, index), piece.length};
  }

  void Unpack(const CudaBuffer& piece, size_t index) override {
    CopyToPiece(piece, SlotIn(incoming_, index), Place());
  }

 private:
  using Slots = std::array<std::shared_ptr<Allocation>, kWindow>;

  // The link orders every use of a slot.
  void* SlotIn(Slots& slots, size_t index) {
    std::shared_ptr<Allocation>& slot = slots[index % kWindow];
    if (slot == nullptr) slot = PinnedAllocator(device_)->Allocate(kPieceBytes);
    return slot->UnorderedData();
  }

  Place device_;
  Slots outgoing_;
  Slots incoming_;
};

class StagedContext final : public CudaChannelContext {
  int priority() const override { return 100; }

  bool Reaches(const Connection& /*peer*/, const ChannelOptions& /*options*/) const override {
    return true;
  }

  std::unique_ptr<Link<CudaBuffer>> OpenLink(Connection& peer,
                                             const ChannelOptions& options) const override {
    return OpenDeviceLink(peer, options, std::make_unique<StagedRoute>(options.device));
  }
};

constexpr StagedContext kContext;
LODEN_REGISTER(ChannelRegistry<CudaBuffer>(), "staged", &kContext);

}  // namespace
}  // namespace loden::channel

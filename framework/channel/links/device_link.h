#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "loden/framework/channel/channel_context.h"
#include "loden/framework/channel/link.h"

namespace loden::channel {

// How the pieces of a transfer get from one device to the other. For each piece a parcel goes over
// a CPU link: the bytes themselves, or word of where they are. A piece's stream is the link's own,
// and `index` counts from the start of its transfer.
class Route {
 public:
  // So many pieces are under way at each end. An end reuses a piece's resources only after that.
  static constexpr size_t kWindow = 4;

  Route() = default;
  virtual ~Route() = default;
  Route(const Route&) = delete;
  Route& operator=(const Route&) = delete;

  virtual size_t piece_bytes() const = 0;
  // Queues the sender's copy, if there is one. The parcel is sent after it.
  virtual CpuBuffer Pack(const CudaBuffer& piece, size_t index) = 0;
  // Where the receiver takes the parcel.
  virtual CpuBuffer Inbox(const CudaBuffer& piece, size_t index) = 0;
  // Queues the receiver's copy, once the parcel has come.
  virtual void Unpack(const CudaBuffer& piece, size_t index) = 0;
};

// Queues a copy of `piece.length` bytes on the piece's stream.
void CopyFromPiece(const CudaBuffer& piece, void* to, Place to_place);
void CopyToPiece(const CudaBuffer& piece, const void* from, Place from_place);

// Whether the two ends have devices of one back end. Both call it together.
bool SharesBackend(Connection& peer, Place device);

// Opens the CPU link of `options.carrier`, and makes a device link of it and the route. It overlaps
// the sender's copies, the parcels and the receiver's copies.
std::unique_ptr<Link<CudaBuffer>> OpenDeviceLink(Connection& peer, const ChannelOptions& options,
                                                 std::unique_ptr<Route> route);

}  // namespace loden::channel

#include "loden/framework/channel/pipe/terms.h"

#include "loden/framework/channel/wire.h"

namespace loden::channel {

PipeLinks NegotiatePipe(Connection& peer, const PipeOptions& options) {
  const Place place = options.context.place();
  // So that no size that passes the limit can overflow.
  const size_t limit = std::min(options.max_message_bytes, kMaxAllocationBytes);
  WireWriter mine;
  mine.Integer(static_cast<int64_t>(limit)).Text(place.backend_name());
  const std::string answer = peer.Exchange(mine.bytes()).bytes;
  WireReader theirs(answer);
  const auto peer_limit = static_cast<size_t>(theirs.Integer());
  const bool has_device_link = theirs.Text() == place.backend_name() && !place.is_cpu();

  PipeLinks links{
      .terms = {options.context.WithNewStream(), limit, peer_limit, peer.is_local(),
                has_device_link},
      .host = OpenBestLink<CpuBuffer>(peer, {.kind = options.cpu_channel}),
      .device = {},
  };
  if (has_device_link) {
    links.device = OpenBestLink<CudaBuffer>(
        peer, {.kind = options.device_channel, .device = place, .carrier = options.cpu_channel});
  }
  return links;
}

}  // namespace loden::channel

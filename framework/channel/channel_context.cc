#include "loden/framework/channel/channel_context.h"

#include <algorithm>
#include <vector>

#include "loden/core/plugin.h"
#include "loden/framework/channel/wire.h"

namespace loden {

template <typename TBuffer>
Registry<const ChannelContext<TBuffer>*>& ChannelRegistry() {
  static auto* registry = new Registry<const ChannelContext<TBuffer>*>("channel");
  return *registry;
}

template Registry<const CpuChannelContext*>& ChannelRegistry<CpuBuffer>();
template Registry<const CudaChannelContext*>& ChannelRegistry<CudaBuffer>();

namespace channel {
namespace {

template <typename TBuffer>
const ChannelContext<TBuffer>& ContextOf(const std::string& kind) {
  auto& registry = ChannelRegistry<TBuffer>();
  if (registry.Find(kind) == nullptr) LoadPluginsForBackend(kind);
  const auto* context = registry.Find(kind);
  LODEN_REQUIRE(context != nullptr, kNotFound, "no channel '", kind, "': there are ",
                StrJoin(registry.Keys()), ", and no plugin libloden_", kind,
                ".so beside libloden.so");
  return **context;
}

// Best first.
template <typename TBuffer>
std::vector<std::string> KindsThatReach(const Connection& peer, const ChannelOptions& options) {
  std::vector kinds = options.kind.empty() ? ChannelRegistry<TBuffer>().Keys()
                                           : std::vector<std::string>{options.kind};
  std::erase_if(kinds,
                [&](const auto& kind) { return !ContextOf<TBuffer>(kind).Reaches(peer, options); });
  std::ranges::stable_sort(kinds, std::greater(),
                           [](const auto& kind) { return ContextOf<TBuffer>(kind).priority(); });
  return kinds;
}

std::string Listed(const std::vector<std::string>& kinds) {
  return kinds.empty() ? "none" : StrJoin(kinds);
}

}  // namespace

template <typename TBuffer>
ChosenLink<TBuffer> OpenBestLink(Connection& peer, const ChannelOptions& options) {
  constexpr bool kIsForDevice = std::is_same_v<TBuffer, CudaBuffer>;
  if (!kIsForDevice && !peer.is_local() && options.kind.empty()) LoadPluginsForBackend("ucx");
  const std::vector<std::string> mine = KindsThatReach<TBuffer>(peer, options);
  WireWriter offer;
  offer.Integer(kIsForDevice);
  for (const std::string& kind : mine) offer.Text(kind);

  const std::string answer = peer.Exchange(offer.bytes()).bytes;
  WireReader reader(answer);
  if (reader.Integer() != kIsForDevice) {
    Fail(Reason::kRefused, "one end is a CPU channel, and the other a device channel");
  }
  std::vector<std::string> theirs;
  while (!reader.at_end()) theirs.emplace_back(reader.Text());

  for (const std::string& kind : mine) {
    if (!std::ranges::contains(theirs, kind)) continue;
    if (auto link = ContextOf<TBuffer>(kind).OpenLink(peer, options))
      return {kind, std::move(link)};
  }
  Fail(Reason::kRefused, "no channel suits both ends: this one offers ", Listed(mine),
       ", and the peer ", Listed(theirs),
       peer.is_local() ? "" : "; between hosts, both need libloden_ucx.so beside libloden.so");
}

template ChosenLink<CpuBuffer> OpenBestLink(Connection&, const ChannelOptions&);
template ChosenLink<CudaBuffer> OpenBestLink(Connection&, const ChannelOptions&);

}  // namespace channel
}  // namespace loden

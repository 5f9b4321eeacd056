#pragma once

// The kinds of channel, and how two ends choose one. A plugin adds a kind with one line:
//   LODEN_REGISTER(loden::ChannelRegistry<loden::CpuBuffer>(), "name", &kMyContext);

#include <chrono>
#include <memory>
#include <string>

#include "loden/core/registry.h"
#include "loden/framework/channel/buffer.h"
#include "loden/framework/channel/connection.h"
#include "loden/framework/channel/link.h"

namespace loden {

struct ChannelOptions {
  // A name in the registry. By default, the best kind that suits both ends.
  std::string kind = {};
  // For a device channel: the device that it keeps its streams and staging memory on. Buffers may
  // be on any device of that back end.
  Place device = {};
  // For a device channel: the kind of the CPU channel under it. By default, the best.
  std::string carrier = {};
  // How long the peer may take to open its end.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
};

// One kind of channel. Thread-safe, and never destroyed.
template <typename TBuffer>
class ChannelContext {
 public:
  // Of the kinds that reach the peer, the highest is tried first.
  virtual int priority() const = 0;
  virtual bool Reaches(const channel::Connection& peer, const ChannelOptions& options) const = 0;
  // Both ends call it together. It returns null at both if it turns out not to suit them.
  virtual std::unique_ptr<channel::Link<TBuffer>> OpenLink(channel::Connection& peer,
                                                           const ChannelOptions& options) const = 0;

 protected:
  ~ChannelContext() = default;
};

using CpuChannelContext = ChannelContext<CpuBuffer>;
using CudaChannelContext = ChannelContext<CudaBuffer>;

template <typename TBuffer>
Registry<const ChannelContext<TBuffer>*>& ChannelRegistry();

namespace channel {

template <typename TBuffer>
struct ChosenLink {
  std::string kind;
  std::unique_ptr<Link<TBuffer>> link;
};

// Opens the best link that both ends allow. If a peer on the network or a kind that is asked for
// needs it, this first loads the plugin `libloden_<kind>.so` that lies beside libloden.so.
template <typename TBuffer>
ChosenLink<TBuffer> OpenBestLink(Connection& peer, const ChannelOptions& options);

}  // namespace channel
}  // namespace loden

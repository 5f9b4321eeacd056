#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "loden/framework/channel/channel_context.h"
#include "loden/framework/channel/pipe.h"

namespace loden::channel {

// What the two ends of a pipe have agreed on.
struct PipeTerms {
  Context context;  // For received tensors, on a stream of the pipe's own.
  size_t max_message_bytes;
  size_t peer_max_message_bytes;
  bool is_local;
  bool has_device_link;
};

struct PipeLinks {
  PipeTerms terms;
  ChosenLink<CpuBuffer> host;
  ChosenLink<CudaBuffer> device;
};

// Both ends call it together.
PipeLinks NegotiatePipe(Connection& peer, const PipeOptions& options);

// A message is these transfers, less any that would be empty: a header, the description of its
// tensors, the payload, and each tensor's elements. Descriptors of shared memory go before them
// all, over the socket.
struct MessageHeader {
  static constexpr uint64_t kMagic = 0x3147534d4e444f4c;  // "LODNMSG1"

  uint64_t magic = kMagic;
  uint64_t description_bytes = 0;
  uint64_t payload_bytes = 0;
};

// With its name and shape, a tensor takes far more memory than it does on the wire.
inline constexpr size_t kMaxTensors = 1 << 16;

// How a tensor's elements travel.
enum class Carriage : uint8_t { kHostLink, kDeviceLink, kSharedMemory };

}  // namespace loden::channel

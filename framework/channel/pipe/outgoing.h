#pragma once

#include <optional>
#include <string>
#include <vector>

#include "loden/framework/channel/link.h"
#include "loden/framework/channel/pipe/terms.h"
#include "loden/framework/channel/wire.h"

namespace loden::channel {

// The transfers of one message, over the two links.
struct Transfers {
  void AddUnlessEmpty(const CpuBuffer& buffer) {
    if (buffer.length > 0) host.emplace_back(buffer);
  }
  void Clear() {
    host.clear();
    device.clear();
    host_done = device_done = 0;
  }
  // Throws if the peer's lengths were not those that the message gave.
  bool AreDone();

  std::vector<Transfer<CpuBuffer>> host;
  std::vector<Transfer<CudaBuffer>> device;
  size_t host_done = 0;
  size_t device_done = 0;
};

// A message as transfers. It keeps their memory alive, and must not be moved.
class Outgoing : public Job {
 public:
  // Queues whatever copies the tensors need. Throws if the peer would refuse the message.
  Outgoing(Message message, const PipeTerms& terms);

  size_t total_bytes() const { return total_bytes_; }

  // The host's transfers must wait for these.
  std::vector<Event> downloads;
  // Of the shared tensors, and then one that the peer holds open for as long as it has any of them.
  std::vector<int> descriptors;
  Transfers transfers;

 private:
  void Describe(const std::string& name, const Message::Tensor& tensor);
  void AddElements(const DenseTensor& tensor);
  bool AddShared(const DenseTensor& tensor);
  void Count(size_t bytes);
  void LendShared();

  const PipeTerms& terms_;
  std::optional<Context> device_context_;
  MessageHeader header_;
  WireWriter description_;
  std::string payload_;
  std::vector<DenseTensor> copied_;
  std::vector<DenseTensor> shared_;
  Descriptor lease_;
  size_t total_bytes_ = 0;
};

}  // namespace loden::channel

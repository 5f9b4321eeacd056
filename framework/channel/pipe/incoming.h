#pragma once

#include <memory>
#include <vector>

#include "loden/framework/channel/pipe/outgoing.h"

namespace loden::channel {

// A message as it is received, in stages: each says what the transfers of the next are. It trusts
// nothing that the peer says, and must not be moved.
class Incoming : public Job {
 public:
  explicit Incoming(const PipeTerms& terms) : terms_(terms) {}

  // Replaces `transfers`, which must be done, by those of the next stage. False if there is none.
  bool NextStage(Connection& peer);
  // Once it is done: the message, with every tensor at the place that it belongs.
  Message Take();

  Transfers transfers;

 private:
  enum class Stage : uint8_t { kNew, kHeader, kDescription, kElements };

  void ReadHeader();
  void ReadDescription(Connection& peer);
  Message::Tensor ReadTensor(WireReader& reader, Connection& peer);
  DenseTensor ReadElements(WireReader& reader, Connection& peer);
  DenseTensor ReadShared(WireReader& reader, Connection& peer, DataType dtype, const Shape& shape);
  void Count(uint64_t count, uint64_t item_bytes = 1);

  const PipeTerms& terms_;
  Stage stage_ = Stage::kNew;
  MessageHeader header_;
  std::string description_;
  std::vector<Descriptor> descriptors_;
  size_t used_descriptors_ = 0;
  std::shared_ptr<Descriptor> lease_;
  Message message_;
  size_t total_bytes_ = 0;
};

}  // namespace loden::channel

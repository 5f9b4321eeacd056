#include "loden/framework/channel/pipe/incoming.h"

#include <utility>

#include "loden/framework/channel/links/peer_memory.h"
#include "loden/framework/copy.h"
#include "loden/memory/default_allocator.h"

namespace loden::channel {
namespace {

// The pages are touched only as bytes arrive, so a claim alone fills no memory.
CpuBuffer Resized(std::string& text, size_t bytes) {
  text.resize_and_overwrite(bytes, [](char* /*data*/, size_t size) { return size; });
  return {text.data(), bytes};
}

}  // namespace

bool Incoming::NextStage(Connection& peer) {
  transfers.Clear();
  switch (stage_) {
    case Stage::kNew:
      transfers.host.reserve(2);
      transfers.AddUnlessEmpty({&header_, sizeof(header_)});
      stage_ = Stage::kHeader;
      return true;
    case Stage::kHeader:
      ReadHeader();
      stage_ = Stage::kDescription;
      return true;
    case Stage::kDescription:
      ReadDescription(peer);
      stage_ = Stage::kElements;
      return true;
    case Stage::kElements:
      return false;
  }
  std::unreachable();
}

void Incoming::Count(uint64_t count, uint64_t item_bytes) {
  if (count > (terms_.max_message_bytes - total_bytes_) / item_bytes) {
    Fail(Reason::kMalformed, "the peer's message is larger than max_message_bytes, ",
         FormatBytes(terms_.max_message_bytes));
  }
  total_bytes_ += count * item_bytes;
}

void Incoming::ReadHeader() {
  if (header_.magic != MessageHeader::kMagic) {
    Fail(Reason::kMalformed, "the peer's message does not start with a header");
  }
  Count(header_.description_bytes);
  Count(header_.payload_bytes);
  transfers.AddUnlessEmpty(Resized(description_, header_.description_bytes));
  transfers.AddUnlessEmpty(Resized(message_.payload, header_.payload_bytes));
}

void Incoming::ReadDescription(Connection& peer) {
  try {
    for (WireReader reader(description_); !reader.at_end();) {
      LODEN_REQUIRE(message_.tensors.size() < kMaxTensors, kOutOfRange, "too many tensors");
      const std::string name(reader.Text());
      LODEN_REQUIRE(!message_.tensors.contains(name), kInvalidArgument, "a name comes twice");
      message_.tensors.emplace(name, ReadTensor(reader, peer));
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument && error.code() != ErrorCode::kOutOfRange)
      throw;
    Fail(Reason::kMalformed, "the peer's message is malformed: ", error.what());
  }
  descriptors_.clear();
  lease_ = nullptr;
}

Message::Tensor Incoming::ReadTensor(WireReader& reader, Connection& peer) {
  const int64_t kind = reader.Integer();
  LODEN_REQUIRE(kind >= 0 && std::cmp_less(kind, std::variant_size_v<Message::Tensor>),
                kInvalidArgument, "no kind of tensor has the number ", kind);
  DenseTensor values = ReadElements(reader, peer);
  if (kind == 0) return values;
  if (kind == 1) {
    std::vector<LoD::Level> levels;
    for (int64_t depth = reader.Integer(); depth > 0; --depth)
      levels.emplace_back(reader.Integers());
    return LoDTensor(std::move(values), LoD::FromOffsets(levels));
  }
  const int64_t height = reader.Integer();
  return SelectedRows(reader.Integers(), std::move(values), height);
}

DenseTensor Incoming::ReadElements(WireReader& reader, Connection& peer) {
  const int64_t number = reader.Integer();
  LODEN_REQUIRE(number >= 0 && number < kDataTypeCount, kInvalidArgument,
                "no dtype has the number ", number);
  const auto dtype = static_cast<DataType>(number);
  const Shape shape(reader.Integers());
  Count(shape.numel(), SizeOf(dtype));
  const Context& ctx = terms_.context;
  const auto bytes = static_cast<size_t>(shape.numel() * SizeOf(dtype));
  if (bytes == 0) return {ctx, shape, dtype};

  const int64_t carriage = reader.Integer();
  if (carriage == std::to_underlying(Carriage::kSharedMemory) && terms_.is_local) {
    return ReadShared(reader, peer, dtype, shape);
  }
  if (carriage == std::to_underlying(Carriage::kDeviceLink) && terms_.has_device_link) {
    DenseTensor tensor(ctx, shape, dtype);
    const CudaBuffer buffer{tensor.WriteBytes(ctx.stream()), bytes, ctx.place(), ctx.stream()};
    transfers.device.emplace_back(buffer).ready = ctx.stream().Record();
    return tensor;
  }
  LODEN_REQUIRE(carriage == std::to_underlying(Carriage::kHostLink), kInvalidArgument,
                "this pipe has no channel with the number ", carriage);
  Allocator& allocator = ctx.place().is_cpu() ? ctx.allocator() : *PinnedAllocator(ctx.place());
  DenseTensor tensor(Storage(bytes, allocator, Stream()), dtype, shape);
  transfers.AddUnlessEmpty({tensor.WriteBytes(Stream()), bytes});
  return tensor;
}

DenseTensor Incoming::ReadShared(WireReader& reader, Connection& peer, DataType dtype,
                                 const Shape& shape) {
  if (lease_ == nullptr) {
    if (peer.HasNote()) descriptors_ = peer.Read().descriptors;
    LODEN_REQUIRE(!descriptors_.empty(), kInvalidArgument, "its shared memory is missing");
    lease_ = std::make_shared<Descriptor>(std::move(descriptors_.back()));
    descriptors_.pop_back();
  }
  LODEN_REQUIRE(used_descriptors_ < descriptors_.size(), kInvalidArgument,
                "some of its shared memory is missing");
  const SharedMemoryHandle handle{.fd = descriptors_[used_descriptors_++].get(),
                                  .offset = static_cast<size_t>(reader.Integer()),
                                  .size = static_cast<size_t>(reader.Integer())};
  const Dims strides(reader.Integers());
  const int64_t offset = reader.Integer();
  const std::shared_ptr<Allocation> mapped = MapPeerMemory(handle);
  const Storage storage(WrapMemory(mapped->UnorderedData(), mapped->size(), Place(), Stream(),
                                   [mapped, lease = lease_] {}));
  return {reader.Integer() != 0 ? storage.ReadOnly() : storage, dtype, shape, strides, offset};
}

Message Incoming::Take() {
  if (!terms_.context.place().is_cpu()) {
    for (auto& [name, tensor] : message_.tensors) {
      std::visit([&](auto& kind) { kind = To(terms_.context, kind); }, tensor);
    }
  }
  return std::move(message_);
}

}  // namespace loden::channel

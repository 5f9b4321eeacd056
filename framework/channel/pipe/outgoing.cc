#include "loden/framework/channel/pipe/outgoing.h"

#include <algorithm>
#include <utility>

#include "loden/framework/copy.h"
#include "loden/memory/allocators/shared_memory_allocator.h"
#include "loden/memory/default_allocator.h"

namespace loden::channel {
namespace {

template <typename TBuffer>
bool AllDone(const std::vector<Transfer<TBuffer>>& transfers, size_t& done) {
  for (; done < transfers.size(); ++done) {
    const Transfer<TBuffer>& transfer = transfers[done];
    if (!transfer.done) return false;
    if (!transfer.lengths_match()) {
      Fail(Reason::kMalformed, "a part of a message has ", transfer.peer_length,
           " bytes at the peer, and ", transfer.whole_length, " here");
    }
  }
  return true;
}

}  // namespace

bool Transfers::AreDone() { return AllDone(host, host_done) && AllDone(device, device_done); }

Outgoing::Outgoing(Message message, const PipeTerms& terms)
    : terms_(terms), payload_(std::move(message.payload)) {
  LODEN_REQUIRE(message.tensors.size() <= kMaxTensors, kOutOfRange, "a message of ",
                message.tensors.size(), " tensors passes the limit of ", kMaxTensors);
  Count(payload_.size());
  transfers.host.reserve(3 + message.tensors.size());
  for (const auto& [name, tensor] : message.tensors) Describe(name, tensor);
  std::string& description = description_.bytes();
  Count(description.size());
  header_ = {.description_bytes = description.size(), .payload_bytes = payload_.size()};

  const auto elements = std::ssize(transfers.host);
  transfers.AddUnlessEmpty({&header_, sizeof(header_)});
  transfers.AddUnlessEmpty({description.data(), description.size()});
  transfers.AddUnlessEmpty({payload_.data(), payload_.size()});
  std::ranges::rotate(transfers.host, transfers.host.begin() + elements);
  if (!shared_.empty()) LendShared();
}

void Outgoing::Count(size_t bytes) {
  LODEN_REQUIRE(bytes <= terms_.peer_max_message_bytes - total_bytes_, kOutOfRange,
                "the message is larger than the peer's max_message_bytes, ",
                FormatBytes(terms_.peer_max_message_bytes));
  total_bytes_ += bytes;
}

void Outgoing::Describe(const std::string& name, const Message::Tensor& tensor) {
  description_.Text(name).Integer(static_cast<int64_t>(tensor.index()));
  if (const auto* ragged = std::get_if<LoDTensor>(&tensor)) {
    AddElements(ragged->values());
    const LoD& lod = ragged->lod();
    description_.Integer(lod.depth());
    for (int level = 0; level < lod.depth(); ++level) {
      description_.Integers(lod.offsets(level).HostRead());
    }
  } else if (const auto* sparse = std::get_if<SelectedRows>(&tensor)) {
    AddElements(sparse->values());
    description_.Integer(sparse->height()).Integers(sparse->rows().HostRead());
  } else {
    AddElements(std::get<DenseTensor>(tensor));
  }
}

void Outgoing::AddElements(const DenseTensor& tensor) {
  const Place place = tensor.place();
  LODEN_REQUIRE(place.backend().traits().holds_data, kDataDependent, "a tensor on ", place,
                " has no values to send");
  size_t bytes = 0;
  if (__builtin_mul_overflow(tensor.numel(), SizeOf(tensor.dtype()), &bytes)) bytes = SIZE_MAX;
  Count(bytes);
  description_.Integer(std::to_underlying(tensor.dtype()));
  description_.Integers({tensor.shape().begin(), tensor.shape().end()});
  if (bytes == 0 || AddShared(tensor)) return;

  const bool stays_on_device =
      terms_.has_device_link && place.backend_index() == terms_.context.place().backend_index();
  description_.Integer(
      std::to_underlying(stays_on_device ? Carriage::kDeviceLink : Carriage::kHostLink));
  if (place.is_cpu()) {
    copied_.push_back(tensor.is_contiguous() ? tensor : Clone(terms_.context.At(place), tensor));
    transfers.AddUnlessEmpty({const_cast<void*>(copied_.back().ReadBytes(Stream())), bytes});
    return;
  }
  // On a stream of its own, a message waits only for the producers of its own tensors.
  if (!device_context_ || device_context_->place() != place) {
    device_context_ = Context(place).WithNewStream();
  }
  const Context& there = *device_context_;
  if (stays_on_device) {
    copied_.push_back(Contiguous(there, tensor));
    void* data = const_cast<void*>(copied_.back().ReadBytes(there.stream()));
    transfers.device.emplace_back(CudaBuffer{data, bytes, place, there.stream()}).ready =
        there.stream().Record();
    return;
  }
  const Storage pinned(bytes, *PinnedAllocator(place), Stream());
  Copy(there, copied_.emplace_back(pinned, tensor.dtype(), tensor.shape()), tensor);
  downloads.push_back(there.stream().Record());
  transfers.AddUnlessEmpty({pinned.allocation()->UnorderedData(), bytes});
}

bool Outgoing::AddShared(const DenseTensor& tensor) {
  if (!terms_.is_local || descriptors.size() + 1 == Connection::kMaxDescriptors) return false;
  const std::optional<SharedMemoryHandle> handle = FindSharedMemory(*tensor.storage().allocation());
  if (!handle) return false;
  tensor.ReadBytes(Stream());  // Waits for a download into it.
  descriptors.push_back(handle->fd);
  shared_.push_back(tensor);
  description_.Integer(std::to_underlying(Carriage::kSharedMemory))
      .Integer(static_cast<int64_t>(handle->offset))
      .Integer(static_cast<int64_t>(handle->size))
      .Integers({tensor.strides().begin(), tensor.strides().end()})
      .Integer(tensor.offset())
      .Integer(tensor.storage().read_only() ? 1 : 0);
  return true;
}

// A cache above the allocator must not hand the memory out again while the peer has it.
void Outgoing::LendShared() {
  auto [watched, given] = SocketPair();
  RunAfterHangUp(std::move(watched), [lent = std::move(shared_)] {});
  lease_ = std::move(given);
  descriptors.push_back(lease_.get());
}

}  // namespace loden::channel

#include <dlpack/dlpack.h>

#include <span>
#include <utility>

#include "loden/core/janitor.h"
#include "loden/framework/copy.h"
#include "loden/framework/dlpack/dlpack.h"
#include "loden/framework/dlpack/names.h"
#include "loden/framework/wrap.h"

namespace loden {
namespace {

// What an exported struct points into.
struct Export {
  DLManagedTensorVersioned managed;
  DenseTensor tensor;
  Stream consumer;
  int64_t shape[kMaxRank];
  int64_t strides[kMaxRank];
};

// Many consumers call this with work still queued. Another thread may be using the Allocation's log
// by now, so an event holds the memory instead.
void DeleteExport(DLManagedTensorVersioned* managed) noexcept {
  const std::unique_ptr<Export> lent(static_cast<Export*>(managed->manager_ctx));
  if (lent->consumer.is_host()) return;
  try {
    Fence fence;
    fence.Add(lent->consumer.Record());
    RunAfter(std::move(fence), [storage = lent->tensor.storage()] {});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a lost device runs no more work.
  }
}

bool IsWritable(const DenseTensor& tensor) try {
  if (tensor.storage().read_only()) return false;
  tensor.RequireWritable();
  return true;
} catch (const Error&) {
  return false;  // Its elements overlap.
}

MemorySpace SpaceOf(const Storage& storage) {
  return storage.allocation() ? storage.allocation()->space() : MemorySpace();
}

void RequireStreamFor(Place place, const Stream& stream) {
  LODEN_REQUIRE(stream.is_host() || place.is_cpu() || stream.place() == place, kInvalidArgument,
                "a tensor on ", place, " cannot be handed over on a stream of ", stream.place());
}

void Order(const Storage& storage, const Stream& stream, bool writes) {
  writes ? storage.Write(stream) : storage.Read(stream);
}

void MakeReady(const Storage& storage, const Stream& consumer, bool writes) {
  const Place owner = SpaceOf(storage).owner();
  if (consumer.is_host() && !storage.place().is_cpu()) {
    // A stream of its own, so as to wait for nothing else.
    const Stream waiter = Stream::Create(owner);
    Order(storage, waiter, writes);
    return waiter.Synchronize();
  }
  // Host memory is left to a stream only if it is pinned for that stream's back end.
  const bool on_stream = owner.backend_index() == consumer.place().backend_index();
  Order(storage, on_stream ? consumer : Stream(), writes);
}

// The checked fields of a DLTensor.
struct Layout {
  std::byte* first;
  DataType dtype;
  Shape shape;
  std::optional<Dims> strides;
};

Layout LayoutOf(const DLTensor& tensor) {
  LODEN_REQUIRE(tensor.ndim >= 0 && (tensor.ndim == 0 || tensor.shape != nullptr), kInvalidArgument,
                "a DLPack tensor of rank ", tensor.ndim, " has no shape");
  const auto dims = [&](const int64_t* values) { return Dims(std::span(values, tensor.ndim)); };
  Layout layout{nullptr, internal::FromDLDataType(tensor.dtype), dims(tensor.shape), {}};
  if (layout.shape.numel() == 0) return layout;
  uintptr_t first = 0;
  LODEN_REQUIRE(tensor.data != nullptr, kInvalidArgument, "a DLPack tensor of shape ", layout.shape,
                " has a null pointer");
  LODEN_REQUIRE(
      !__builtin_add_overflow(reinterpret_cast<uintptr_t>(tensor.data), tensor.byte_offset, &first),
      kOutOfRange, "a DLPack tensor's byte offset of ", tensor.byte_offset, " overflows");
  layout.first = reinterpret_cast<std::byte*>(first);
  if (tensor.strides != nullptr) layout.strides = dims(tensor.strides);
  return layout;
}

DenseTensor Reclaim(const Export& lent, const Layout& layout, const Stream& producer) {
  const Storage& storage = lent.tensor.storage();
  RequireStreamFor(storage.place(), producer);
  if (layout.shape.numel() == 0) return {storage, layout.dtype, layout.shape};
  // Its holder may have changed the struct to describe another view.
  const int64_t bytes =
      layout.first - static_cast<std::byte*>(storage.allocation()->UnorderedData());
  LODEN_REQUIRE(layout.strides && bytes % SizeOf(layout.dtype) == 0, kInvalidArgument,
                "a DLPack tensor that Loden exported no longer describes a view of its memory");
  DenseTensor view(storage, layout.dtype, layout.shape, *layout.strides,
                   bytes / SizeOf(layout.dtype));
  if (!producer.is_host() || storage.place().is_cpu()) {
    Order(storage, producer, IsWritable(lent.tensor));
  }
  return view;
}

// Once this returns, the result owns the struct.
DenseTensor Borrow(DLPackTensor& tensor, const Layout& layout, MemorySpace space,
                   const Stream& producer) {
  DenseTensor borrowed = Wrap(layout.first, layout.dtype, layout.shape,
                              {.strides = layout.strides,
                               .producer = producer,
                               .space = space,
                               .deleter = [managed = tensor.get()] { DLPackDeleter()(managed); }});
  std::ignore = tensor.release();
  return borrowed;
}

// The same memory, with one more axis for the bytes of each element.
Layout AsBytes(const Layout& layout) {
  const int64_t size = SizeOf(layout.dtype);
  LODEN_REQUIRE(layout.shape.rank() < kMaxRank, kOutOfRange, "a DLPack tensor of rank ", kMaxRank,
                " must be aligned for ", layout.dtype);
  const int rank = layout.shape.rank();
  Layout bytes{layout.first, DataType::kUInt8, layout.shape.dims().With(rank, size), {}};
  if (!layout.strides) return bytes;
  bytes.strides = layout.strides->With(rank, 1);
  for (int axis = 0; axis < rank; ++axis) {
    int64_t& stride = (*bytes.strides)[axis];
    LODEN_REQUIRE(!__builtin_mul_overflow(stride, size, &stride) || layout.shape[axis] == 1,
                  kOutOfRange, "strides ", *layout.strides, " overflow a 64-bit byte count");
  }
  return bytes;
}

DenseTensor Import(DLPackTensor& tensor, const Stream& producer) {
  const Layout layout = LayoutOf(tensor->dl_tensor);
  if (tensor->deleter == &DeleteExport) {
    return Reclaim(*static_cast<const Export*>(tensor->manager_ctx), layout, producer);
  }
  const MemorySpace space = internal::FromDLDevice(tensor->dl_tensor.device, producer.place());
  RequireStreamFor(space.place(), producer);
  if (reinterpret_cast<uintptr_t>(layout.first) % SizeOf(layout.dtype) == 0) {
    return Borrow(tensor, layout, space, producer);
  }
  const DenseTensor bytes = Borrow(tensor, AsBytes(layout), space, producer);
  return Clone(Context(space.place()), bytes).Reinterpret(layout.dtype).Squeeze(-1).ReadOnly();
}

}  // namespace

void DLPackDeleter::operator()(DLManagedTensorVersioned* managed) const noexcept {
  if (managed->deleter != nullptr) managed->deleter(managed);
}

DLPackTensor ToDLPack(const DenseTensor& tensor, const Stream& consumer) {
  RequireStreamFor(tensor.place(), consumer);
  const Storage& storage = tensor.storage();
  const DLDevice device = internal::ToDLDevice(SpaceOf(storage));
  const bool writable = IsWritable(tensor);
  MakeReady(storage, consumer, writable);

  std::byte* first = nullptr;
  if (tensor.numel() > 0) {
    first = static_cast<std::byte*>(storage.allocation()->UnorderedData()) +
            tensor.offset() * SizeOf(tensor.dtype());
  }
  auto* lent = new Export;
  lent->tensor = tensor;
  lent->consumer = consumer;
  std::ranges::copy(tensor.shape(), lent->shape);
  std::ranges::copy(tensor.strides(), lent->strides);
  lent->managed = {.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                   .manager_ctx = lent,
                   .deleter = &DeleteExport,
                   .flags = writable ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY,
                   .dl_tensor = {.data = first,
                                 .device = device,
                                 .ndim = tensor.rank(),
                                 .dtype = internal::ToDLDataType(tensor.dtype()),
                                 .shape = lent->shape,
                                 .strides = lent->strides,
                                 .byte_offset = 0}};
  return DLPackTensor(&lent->managed);
}

DenseTensor FromDLPack(DLPackTensor tensor, const Stream& producer) {
  LODEN_REQUIRE(tensor != nullptr, kInvalidArgument, "the DLPack tensor is null");
  LODEN_REQUIRE(tensor->version.major == DLPACK_MAJOR_VERSION, kInvalidArgument,
                "the tensor is of DLPack version ", tensor->version.major, ", and Loden reads ",
                DLPACK_MAJOR_VERSION, ".x");
  const bool read_only = (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  const DenseTensor imported = Import(tensor, producer);
  return read_only ? imported.ReadOnly() : imported;
}

}  // namespace loden

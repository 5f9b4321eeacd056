#pragma once

// Tensors to and from other libraries through DLPack 1.x, with no copy.
//
//   at::Tensor theirs = at::fromDLPackVersioned(ToDLPack(ours, their_stream).release());
//   DenseTensor ours = FromDLPack(DLPackTensor(at::toDLPackVersioned(theirs)), their_stream);
//
// DLPack's struct names no stream, so each call takes the other library's, usually from
// Stream::Adopt. Only the struct's name is declared here, so any copy of <dlpack/dlpack.h> will do.

#include <memory>
#include <vector>

#include "loden/framework/dense_tensor.h"
#include "loden/framework/lod_tensor.h"

struct DLManagedTensorVersioned;

namespace loden {

// Calls the struct's own deleter, if it has one.
struct DLPackDeleter {
  void operator()(DLManagedTensorVersioned* managed) const noexcept;
};

using DLPackTensor = std::unique_ptr<DLManagedTensorVersioned, DLPackDeleter>;

// Lends a tensor's memory, which is ready for work that is queued on `consumer` next. With no
// stream this blocks until it is ready for anyone, and throws the failure of the work before.
//
// The memory lives until the deleter has run, on any thread, and the work queued on `consumer` by
// then is done. An adopted stream must live until the deleter has run.
//
// An export is a write access. Export `tensor.ReadOnly()` for a read, which sets the read-only
// flag, as a view whose elements overlap does too. Loden's next access waits for `consumer` as it
// then stands; if the consumer uses the memory again after that, export it again.
DLPackTensor ToDLPack(const DenseTensor& tensor, const Stream& consumer = {});

// Borrows memory that `producer` may still be writing. With no stream it is taken to be ready.
// The deleter runs once: after Loden's last use, perhaps on another thread, or at once if this
// throws. An export of Loden's own gives back the original Allocation.
//
// Loden needs elements that are aligned to their size. Others are copied, and the copy is
// read-only, since writes to it would not reach their owner.
DenseTensor FromDLPack(DLPackTensor tensor, const Stream& producer = {});

// A ragged tensor as its rows and, coarsest first, one vector of offsets for each level.
struct RaggedDLPack {
  DLPackTensor values;
  std::vector<DLPackTensor> offsets;
};

// The offsets are the LoD's own: int64, read-only and at the place of the values.
RaggedDLPack ToDLPack(const LoDTensor& tensor, const Stream& consumer = {});

// The offsets may have any integer type and be on the CPU or on the device. A LoD owns and checks
// its levels, so they are copied, and those on a device are awaited. The values are not copied.
LoDTensor FromDLPack(RaggedDLPack tensor, const Stream& producer = {});

}  // namespace loden

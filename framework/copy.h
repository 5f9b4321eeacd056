#pragma once

// Copies between places, layouts and dtypes. With a device's Context they are queued on its stream,
// and do not block the host, unless the target is host memory that is not contiguous. With the
// CPU's they are done when they return.

#include "loden/framework/dense_tensor.h"
#include "loden/framework/lod_tensor.h"
#include "loden/framework/selected_rows.h"

namespace loden {

// Sets the elements of `to`, wherever each tensor is. `from` is broadcast, and converted as by
// Cast. If the two overlap, the result is as if `from` had been read first.
void Copy(const Context& ctx, const DenseTensor& to, const DenseTensor& from);

// A new row-major tensor at the Context's place.
DenseTensor Clone(const Context& ctx, const DenseTensor& tensor);

// The rest return the tensor itself if there is nothing to change.

// At the Context's place. A LoD needs no moving: each level goes to a device when a kernel needs
// it.
DenseTensor To(const Context& ctx, const DenseTensor& tensor);
LoDTensor To(const Context& ctx, const LoDTensor& tensor);
SelectedRows To(const Context& ctx, const SelectedRows& tensor);

// These take a tensor that is at the Context's place already.
DenseTensor Contiguous(const Context& ctx, const DenseTensor& tensor);
// Floats become integers by truncation, saturating, with NaN as zero. Integers wrap. Complex
// numbers become only complex ones.
DenseTensor Cast(const Context& ctx, const DenseTensor& tensor, DataType dtype);
LoDTensor Cast(const Context& ctx, const LoDTensor& tensor, DataType dtype);

}  // namespace loden

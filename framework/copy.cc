#include "loden/framework/copy.h"

#include "loden/core/capture.h"
#include "loden/framework/creation.h"
#include "loden/framework/operators/typed_operator.h"
#include "loden/framework/overlap.h"
#include "loden/memory/staging.h"

namespace loden {
namespace {

constexpr std::string_view kElsewhere = "a copy that rearranges or casts at another place";

bool SameBytes(const DenseTensor& a, const DenseTensor& b) {
  return a.is_contiguous() && b.is_contiguous() && a.dtype() == b.dtype() && a.shape() == b.shape();
}

void CopyAsBytes(const Context& ctx, const DenseTensor& to, const DenseTensor& from) {
  to.storage().RequireWritable();
  const int64_t size = SizeOf(to.dtype());
  CopyBytes(ctx.stream(), *to.storage().allocation(), to.offset() * size,
            *from.storage().allocation(), from.offset() * size, to.numel() * size,
            ctx.thread_pool());
}

void CopyWithinPlace(const Context& ctx, const DenseTensor& to, const DenseTensor& from) {
  static constinit TypedOperator<void(DenseTensor&, const DenseTensor&)> copy("copy");
  if (!ctx.place().is_cpu() && SameBytes(to, from) && !MayOverlap(to, from)) {
    return CopyAsBytes(ctx, to, from);
  }
  DenseTensor target = to;
  copy(ctx, target, from);
}

}  // namespace

void Copy(const Context& ctx, const DenseTensor& to, const DenseTensor& from) {
  from.BroadcastStrides(to.shape());  // Checks the shapes before anything is moved.
  LODEN_REQUIRE(IsComplex(to.dtype()) || !IsComplex(from.dtype()), kInvalidArgument, "casting ",
                from.dtype(), " to ", to.dtype(),
                " would lose the imaginary parts: Reinterpret gives both parts as floats");
  if (to.numel() == 0) return;
  if (to.place() != from.place() && SameBytes(to, from)) return CopyAsBytes(ctx, to, from);
  if (from.place() != ctx.place() && (!from.is_contiguous() || to.place() != ctx.place()))
    RefuseIfCapturing(ctx.stream(), kElsewhere);
  if (to.place().is_cpu() && to.is_contiguous() && !from.place().is_cpu() &&
      !ctx.place().is_cpu()) {
    // The device converts, since the host would have to wait for the download first.
    const Context source = ctx.At(from.place());
    const DenseTensor leaving = Empty(source, to.shape(), to.dtype());
    CopyWithinPlace(source, leaving, from);
    return CopyAsBytes(ctx, to, leaving);
  }
  if (to.place() != from.place() && !from.is_contiguous()) {
    return Copy(ctx, to, Contiguous(ctx.At(from.place()), from));
  }
  if (to.place() != ctx.place()) RefuseIfCapturing(ctx.stream(), kElsewhere);
  const Context there = ctx.At(to.place());
  if (to.place() == from.place()) {
    CopyWithinPlace(there, to, from);
  } else {
    const DenseTensor arrived = Empty(there, from.shape(), from.dtype());
    CopyAsBytes(ctx, arrived, from);
    CopyWithinPlace(there, to, arrived);
  }
  if (ctx.place().is_cpu()) there.Synchronize();
}

DenseTensor Clone(const Context& ctx, const DenseTensor& tensor) {
  DenseTensor clone = Empty(ctx, tensor.shape(), tensor.dtype());
  Copy(ctx, clone, tensor);
  return clone;
}

DenseTensor To(const Context& ctx, const DenseTensor& tensor) {
  return tensor.place() == ctx.place() ? tensor : Clone(ctx, tensor);
}

LoDTensor To(const Context& ctx, const LoDTensor& tensor) {
  return {To(ctx, tensor.values()), tensor.lod()};
}

SelectedRows To(const Context& ctx, const SelectedRows& tensor) {
  return {tensor.rows(), To(ctx, tensor.values()), tensor.height()};
}

DenseTensor Contiguous(const Context& ctx, const DenseTensor& tensor) {
  tensor.RequirePlace(ctx.place());
  return tensor.is_contiguous() ? tensor : Clone(ctx, tensor);
}

DenseTensor Cast(const Context& ctx, const DenseTensor& tensor, DataType dtype) {
  tensor.RequirePlace(ctx.place());
  if (tensor.dtype() == dtype) return tensor;
  DenseTensor cast = Empty(ctx, tensor.shape(), dtype);
  Copy(ctx, cast, tensor);
  return cast;
}

LoDTensor Cast(const Context& ctx, const LoDTensor& tensor, DataType dtype) {
  return {Cast(ctx, tensor.values(), dtype), tensor.lod()};
}

}  // namespace loden

// Loden's side of the `cuda` suite, besides the operators: memory, launches and copies.

#include <memory>
#include <vector>

#include "loden/memory/default_allocator.h"
#include "loden/tools/bench/ours/tensors.h"

namespace loden::bench {
namespace {

const Operation kAllocateBlocks("allocate_blocks", [](const Arguments& arguments) -> Formulations {
  const Context ctx = MakeContext(arguments);
  const auto sizes = arguments.Integers("sizes");
  const auto blocks = std::make_shared<std::vector<std::shared_ptr<Allocation>>>();
  const auto call = [=] {
    for (const int64_t size : sizes)
      blocks->push_back(ctx.allocator().Allocate(size, kDefaultAlignment, ctx.stream()));
    const int64_t count = std::ssize(*blocks);
    blocks->clear();
    return count;
  };
  return {Queued(ctx, Formulate("default", call, [](int64_t n) { return Result{{n}, {}}; }))};
});

const Operation kLaunch("launch", [](const Arguments& arguments) -> Formulations {
  const Context ctx = MakeContext(arguments);
  const DenseTensor x = Input(arguments, "x");
  const DenseTensor y = Input(arguments, "y");
  return {Formulate([=, sum = Clone(ctx, x), launches = arguments.Integer("launches")] {
    for (int64_t i = 0; i < launches; ++i) Add(ctx, x, y, sum);
    ctx.Synchronize();
    return sum;
  })};
});

// A tensor of x's shape and dtype, in the kind of host memory that the case names.
DenseTensor HostBuffer(const Arguments& arguments, const DenseTensor& x) {
  if (arguments.Text("memory") != "pinned") return Empty(Context(), x.shape(), x.dtype());
  return {Storage(x.numel() * SizeOf(x.dtype()), *PinnedAllocator(x.place()), Stream()), x.dtype(),
          x.shape()};
}

Formulations Copying(const Context& ctx, const DenseTensor& to, const DenseTensor& from) {
  return {Queued(ctx, Formulate([=] {
                   Copy(ctx, to, from);
                   return to;
                 }))};
}

const Operation kUpload("upload", [](const Arguments& arguments) {
  const Context ctx = MakeContext(arguments);
  const DenseTensor x = Input(arguments, "x");
  const DenseTensor on_host = HostBuffer(arguments, x);
  Copy(ctx, on_host, x);
  return Copying(ctx, Zeros(ctx, x.shape(), x.dtype()), on_host);
});

const Operation kDownload("download", [](const Arguments& arguments) {
  const DenseTensor x = Input(arguments, "x");
  return Copying(MakeContext(arguments), HostBuffer(arguments, x), x);
});

const Operation kDeviceCopy("device_copy", [](const Arguments& arguments) {
  const Context ctx = MakeContext(arguments);
  const DenseTensor x = Input(arguments, "x");
  return Copying(ctx, Zeros(ctx, x.shape(), x.dtype()), x);
});

}  // namespace
}  // namespace loden::bench

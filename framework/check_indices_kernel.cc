#include <algorithm>

#include "loden/core/index_fault.h"
#include "loden/framework/kernel.h"

namespace loden {
namespace {

// A negative index becomes a huge one.
LODEN_HOST_DEVICE uint64_t Unsigned(int64_t index) { return static_cast<uint64_t>(index); }

struct CheckThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    if (Unsigned(indices[i]) >= Unsigned(limit)) fault->Report(operator_name, indices[i], limit);
  }

  const int64_t* indices;
  int64_t limit;
  IndexFault* fault;
  const char* operator_name;
};

#ifndef __CUDACC__
void CheckOnCpu(const int64_t* first, const int64_t* last, int64_t limit) {
  uint64_t largest = 0;
  RunVectorized([&](auto /*bytes*/) {
    uint64_t seen = 0;
    for (const int64_t* index = first; index != last; ++index)
      seen = std::max(seen, Unsigned(*index));
    largest = seen;
  });
  if (largest < Unsigned(limit)) return;
  ThrowBadIndex(
      *std::find_if(first, last, [&](int64_t i) { return Unsigned(i) >= Unsigned(limit); }), limit);
}
#endif

// Fails unless every index is in [0, limit): at once on the CPU, and at the next wait on a device.
template <typename T>
void CheckIndices(const Context& ctx, const DenseTensor& indices, int64_t limit) {
  if (!indices.is_contiguous()) return CheckIndices<T>(ctx, Contiguous(ctx, indices), limit);
  LODEN_REQUIRE(limit >= 0, kInvalidArgument, "the limit ", limit, " is negative");
  Launch launch(ctx);
  const T* data = launch.Read<T>(indices);
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) {
    constexpr int64_t kBlock = 4 * cpu::kTaskElements;  // It is a fraction of a cycle an index.
    return cpu::RunTasks(ctx, CeilDiv(indices.numel(), kBlock), [&](int64_t task) {
      CheckOnCpu(data + task * kBlock, data + std::min(indices.numel(), (task + 1) * kBlock),
                 limit);
    });
  }
#endif
  device::RunThreads(launch, indices.numel(),
                     CheckThread{data, limit, ctx.stream().index_fault(), Operator::CurrentName()});
}

LODEN_REGISTER_KERNEL("check_indices", CheckIndices, TypeList<int64_t>, "indices", "limit");

}  // namespace
}  // namespace loden

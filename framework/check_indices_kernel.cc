#include <algorithm>

#include "loden/core/index_fault.h"
#include "loden/framework/kernel.h"

namespace loden {
namespace {

// A negative index becomes a huge one.
LODEN_HOST_DEVICE uint64_t Unsigned(int64_t index) { return static_cast<uint64_t>(index); }

struct CheckThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    if (Unsigned(indices[i]) >= Unsigned(limit)) reporter.Report(operator_name, indices[i], limit);
  }

  const int64_t* indices;
  int64_t limit;
  IndexReporter reporter;
  const char* operator_name;
};

#ifndef __CUDACC__
// Negative if an index is outside [0, limit).
struct AnyOutside : ReducerBase<int64_t> {
  int64_t Identity() const { return 0; }
  int64_t Lift(int64_t index) const { return index | Plus()(limit, ~index); }
  int64_t Combine(int64_t earlier, int64_t later) const { return earlier | later; }

  int64_t limit;
};

void CheckOnCpu(const int64_t* first, const int64_t* last, int64_t limit) {
  bool valid = true;
  RunVectorized([&](auto bytes) {
    constexpr int kLanes = decltype(bytes)::value / sizeof(int64_t);
    valid = cpu::ReduceRun<kLanes>(AnyOutside{{}, limit}, first, last - first) >= 0;
  });
  if (valid) return;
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
    // An index costs a fraction of what an element does, so they count by the vector.
    constexpr int64_t kGroup = 8;
    return cpu::RunRanges(
        ctx, CeilDiv(indices.numel(), kGroup), 1, [&](int64_t first, int64_t last) {
          CheckOnCpu(data + first * kGroup, data + std::min(indices.numel(), last * kGroup), limit);
        });
  }
#endif
  device::RunThreads(
      launch, indices.numel(),
      CheckThread{data, limit, ctx.stream().MakeIndexReporter(), Operator::CurrentName()});
}

LODEN_REGISTER_KERNEL("check_indices", CheckIndices, TypeList<int64_t>, "indices", "limit");

}  // namespace
}  // namespace loden

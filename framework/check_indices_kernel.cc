#include <algorithm>

#include "loden/core/index_fault.h"
#include "loden/framework/creation.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/for_each.h"
#include "loden/framework/patterns/reduce.h"

namespace loden {
namespace {

struct IsBad {
  LODEN_HOST_DEVICE bool operator()(int64_t index) const {
    return (index < 0 || index >= limit) && index != exempt;
  }

  int64_t limit;
  std::optional<int64_t> exempt;
};

struct CheckThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    if (is_bad(indices[i])) reporter.Report(operator_name, indices[i], is_bad.limit);
  }

  const int64_t* indices;
  IsBad is_bad;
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

void CheckOnCpu(const int64_t* first, const int64_t* last, const IsBad& is_bad) {
  bool valid = true;
  RunVectorized([&](auto bytes) {
    constexpr int kLanes = decltype(bytes)::value / sizeof(int64_t);
    valid = cpu::ReduceRun<kLanes>(AnyOutside{{}, is_bad.limit}, first, last - first) >= 0;
  });
  const int64_t* bad = valid ? last : std::find_if(first, last, is_bad);
  if (bad != last) ThrowBadIndex(*bad, is_bad.limit);
}
#endif

// Fails unless every index is in [0, limit) or `exempt`: at once on the CPU, and at the next wait
// on a device.
template <typename T>
void CheckIndices(const Context& ctx, const DenseTensor& indices, int64_t limit,
                  std::optional<int64_t> exempt) {
  if (!indices.is_contiguous())
    return CheckIndices<T>(ctx, Contiguous(ctx, indices), limit, exempt);
  LODEN_REQUIRE(limit >= 0, kInvalidArgument, "the limit ", limit, " is negative");
  Launch launch(ctx);
  const T* data = launch.Read<T>(indices);
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) {
    // An index costs a fraction of what an element does, so they count by the vector.
    constexpr int64_t kGroup = 8;
    return cpu::RunRanges(
        ctx, CeilDiv(indices.numel(), kGroup), 1, [&](int64_t first, int64_t last) {
          CheckOnCpu(data + first * kGroup, data + std::min(indices.numel(), last * kGroup),
                     {limit, exempt});
        });
  }
#endif
  device::RunThreads(
      launch, indices.numel(),
      CheckThread{
          data, {limit, exempt}, ctx.stream().MakeIndexReporter(), Operator::CurrentName()});
}

LODEN_REGISTER_KERNEL("check_indices", CheckIndices, TypeList<int64_t>, "indices", "limit",
                      "exempt");

}  // namespace
}  // namespace loden

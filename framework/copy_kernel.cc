#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/device/map.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/map.h"
#endif

namespace loden {
namespace {

// A thread an element. Every thread takes the same branch on the source's dtype.
template <typename T>
struct CopyThread {
  LODEN_HOST_DEVICE void operator()(int64_t element) const {
    const device::Spot<2> at(plan, element, plan.column_axis());
    *at.In<T>(plan, 0) = VisitDataType(plan.operands[1].dtype, [&](auto tag) {
      return Load<T>(at.In<const typename decltype(tag)::Type>(plan, 1), 0);
    });
  }

  internal::Plan plan;
};

template <typename T>
void CopyKernel(const Context& ctx, DenseTensor& to, const DenseTensor& from) {
  const internal::Use uses[] = {{&to, internal::Role::kElements, true, to.dtype(), true},
                                {&from, internal::Role::kElements, false, to.dtype()}};
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) return cpu::RunCopy(ctx, uses);
#endif
  Launch launch(ctx);
  const internal::Planner planner(launch, to.shape(), uses);
  device::RunThreads(launch, to.numel(), CopyThread<T>{planner.plan()});
}

LODEN_REGISTER_KERNEL("copy", CopyKernel, AllTypes, "to", "from");

}  // namespace
}  // namespace loden

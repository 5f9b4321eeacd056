#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/device/map.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/map.h"
#endif

namespace loden {
namespace {

using internal::Plan;

// For the rarer casts, a thread an element. Every thread takes the same branch on the source's
// dtype.
template <typename T>
struct CastThread {
  LODEN_HOST_DEVICE void operator()(int64_t element) const {
    const auto [row, column] = by_width.Split(element);
    const device::Spot<2> spot = axes.Find(row, column);
    *axes.At<T>(spot, 0) = VisitDataType(source, [&](auto tag) {
      return Load<T>(axes.At<const typename decltype(tag)::Type>(spot, 1), 0);
    });
  }

  device::Axes<2> axes;
  DataType source;
  device::Divider by_width = device::Divider(axes.width);
};

struct Unchanged {
  LODEN_HOST_DEVICE auto operator()(auto value) const { return value; }
};

template <typename To, typename From>
void CopyInPacks(const Launch& launch, Plan& plan) {
  using Ins = TypeList<internal::OperandOf<From, internal::Role::kElements>>;
  device::Map<TypeList<To>, Ins>(launch, plan, Unchanged());
}

// Returns false unless both dtypes are among `Types`.
template <typename To, typename... Types>
bool CastInPacks(const Launch& launch, Plan& plan, TypeList<Types...> /*types*/) {
  const auto cast = [&]<typename From>(TypeTag<From>) {
    if constexpr ((std::is_same_v<To, Types> || ...) && !std::is_same_v<To, From>) {
      if (plan.operands[1].dtype != kDataTypeOf<From>) return false;
      CopyInPacks<To, From>(launch, plan);
      return true;
    } else {
      return false;
    }
  };
  return (cast(TypeTag<Types>()) || ...);
}

template <typename T>
void CopyKernel(const Context& ctx, DenseTensor& to, const DenseTensor& from) {
  const internal::Use uses[] = {{&to, internal::Role::kElements, true, to.dtype(), true},
                                {&from, internal::Role::kElements, false, to.dtype()}};
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) return cpu::RunCopy(ctx, uses);
#endif
  Launch launch(ctx);
  internal::Planner planner(launch, to.shape(), uses);
  Plan& plan = planner.plan();
  if constexpr (!ComplexType<T>) {
    using Word = device::WordOfSize<sizeof(T)>;
    if (from.dtype() == to.dtype()) return CopyInPacks<Word, Word>(launch, plan);
  }
  if (CastInPacks<T>(launch, plan, JoinTypes<FloatTypes, TypeList<int32_t, int64_t>>())) return;
  device::RunThreads(launch, to.numel(), CastThread<T>{device::Axes<2>(plan), from.dtype()});
}

LODEN_REGISTER_KERNEL("copy", CopyKernel, AllTypes, "to", "from");

}  // namespace
}  // namespace loden

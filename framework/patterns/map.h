#pragma once

// Element-wise patterns. A functor is plain scalar code with a LODEN_HOST_DEVICE call operator.
// Keep it free of branches that cannot become selects, and use loden::Exp and the like: on the CPU
// it is then vectorised for each instruction set.

#include <concepts>
#include <type_traits>
#include <utility>
#include <vector>

#include "loden/framework/creation.h"
#include "loden/framework/patterns/device/map.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/map.h"
#include "loden/framework/patterns/cpu/tasks.h"
#endif

namespace loden {
namespace internal {

template <typename T, typename /*Ignored*/>
using Repeat = T;

template <typename In, typename Functor, typename... Inputs>
using MapResult = decltype(std::declval<const Functor&>()(std::declval<Repeat<In, Inputs>>()...));

}  // namespace internal

inline namespace LODEN_BUILD_KIND {

// out = functor(inputs...), with the inputs broadcast to `out` and converted to In, and the result
// converted to `out`'s dtype. Any layouts; if they overlap, as if the inputs had been read first.
template <typename In, typename Functor, std::same_as<DenseTensor>... Inputs>
void MapInto(const Context& ctx, const Functor& functor, const DenseTensor& out,
             const Inputs&... inputs) {
  static_assert(sizeof...(Inputs) < internal::kMaxMapOperands);
  Launch launch(ctx);
  std::vector<DenseTensor> snapshots;
  const internal::MapPlan plan = internal::PlanMap(launch, out, {&inputs...}, snapshots);
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) {
    using Out = internal::MapResult<In, Functor, Inputs...>;
    return cpu::Map<Out, In>(ctx, plan, functor, std::index_sequence_for<Inputs...>());
  }
#endif
  device::Map<In>(launch, plan, functor, std::index_sequence_for<Inputs...>());
}

// functor(inputs...) as a new tensor. The inputs all hold T, and broadcast against each other. The
// functor sees ComputeType<T>. If it returns that too, the result holds T.
template <typename T, typename Functor, std::same_as<DenseTensor>... Rest>
DenseTensor Map(const Context& ctx, const Functor& functor, const DenseTensor& first,
                const Rest&... rest) {
  using In = ComputeType<T>;
  using Result = internal::MapResult<In, Functor, DenseTensor, Rest...>;
  using Out = std::conditional_t<std::is_same_v<Result, In>, T, Result>;
  first.RequireDataType(kDataTypeOf<T>);
  (rest.RequireDataType(kDataTypeOf<T>), ...);
  const bool same_shape = ((rest.shape() == first.shape()) && ...);
  DenseTensor out =
      same_shape ? Empty(ctx, first.shape(), kDataTypeOf<Out>)
                 : Empty(ctx, BroadcastShapes({first.shape(), rest.shape()...}), kDataTypeOf<Out>);
#ifndef __CUDACC__
  // For a small tensor, making a plan would be most of the work.
  if constexpr (std::is_same_v<T, In>) {
    if (ctx.place().is_cpu() && same_shape && cpu::IsSmall(out.numel(), 1) &&
        (first.is_contiguous() && ... && rest.is_contiguous())) {
      cpu::MapRun(functor, out.numel(), out.Write<Out>(ctx), first.Read<T>(ctx),
                  rest.template Read<T>(ctx)...);
      return out;
    }
  }
#endif
  MapInto<In>(ctx, functor, out, first, rest...);
  return out;
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden

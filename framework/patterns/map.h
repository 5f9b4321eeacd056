#pragma once

// Element-wise patterns. A functor is plain scalar code with a LODEN_HOST_DEVICE call operator.
// Keep it free of branches that cannot become selects, and use loden::Exp and the like: on the CPU
// it is then vectorised for each instruction set.
//
// Inputs have any layout. They hold T, unless operands.h's marks say otherwise. A result that has
// the type which T is computed in is stored as T, and any other as itself. A functor that returns a
// std::tuple gives a std::tuple of tensors.

#include <algorithm>
#include <array>
#include <tuple>
#include <type_traits>
#include <utility>

#include "loden/framework/layout.h"
#include "loden/framework/lod.h"
#include "loden/framework/operators/out.h"
#include "loden/framework/patterns/device/map.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/map.h"
#include "loden/framework/patterns/cpu/tasks.h"
#endif

namespace loden {
namespace internal::inline LODEN_BUILD_KIND {

template <typename T, typename Functor, typename OutTypes, typename... Inputs>
struct Mapping;

template <typename T, typename Functor, typename... Outs, typename... Inputs>
struct Mapping<T, Functor, TypeList<Outs...>, Inputs...> {
  static_assert(sizeof...(Outs) + sizeof...(Inputs) <= kMaxOperands);
  template <typename Input>
  using Held = typename Operand<T, Input>::Type;
  using Tensors = std::array<const DenseTensor*, sizeof...(Inputs)>;
  using Targets = std::array<Out, sizeof...(Outs)>;

  static Tensors TensorsOf(const Inputs&... inputs) { return {TensorOf<Held<Inputs>>(inputs)...}; }

  static auto Run(const Context& ctx, const Functor& functor, const Targets& outs,
                  const Shape& shape, const LoD* lod, const Tensors& inputs) {
    return Run(ctx, functor, outs, shape, lod, inputs, std::index_sequence_for<Outs...>(),
               std::index_sequence_for<Inputs...>());
  }

  template <size_t... kOut, size_t... kIn>
  static auto Run(const Context& ctx, const Functor& functor, const Targets& outs,
                  const Shape& shape, const LoD* lod, const Tensors& inputs,
                  std::index_sequence<kOut...> /*outputs*/,
                  std::index_sequence<kIn...> /*inputs*/) {
    const auto make = [&](const Out& out, DataType dtype) {
      return out.given() != nullptr || lod != nullptr ? out.Get(ctx, shape, dtype)
                                                      : EmptyLike(ctx, shape, dtype, inputs);
    };
    auto results = [&] {
      if constexpr (sizeof...(Outs) == 1) {
        return make(outs[0], kDataTypeOf<Outs>...);
      } else {
        return std::tuple(make(outs[kOut], kDataTypeOf<Outs>)...);
      }
    }();
    const Use uses[] = {
        {Nth<kOut>(&results), Role::kElements, true, kDataTypeOf<Tiled<Outs>>,
         outs[kOut].given() != nullptr}...,
        {inputs[kIn], Operand<T, Inputs>::kRole, false, kDataTypeOf<Tiled<Held<Inputs>>>}...};
#ifndef __CUDACC__
    if (ctx.place().is_cpu()) {
      using Loop =
          cpu::MapLoop<Functor, TypeList<Tiled<Outs>...>, TypeList<Tiled<Held<Inputs>>...>>;
      cpu::RunMap(ctx, shape, uses, lod, Loop{functor});
      return results;
    }
#endif
    Launch launch(ctx);
    Planner planner(launch, shape, uses, Planner::kAnyAxis, lod);
    using Ins = TypeList<OperandOf<Held<Inputs>, Operand<T, Inputs>::kRole>...>;
    device::Map<TypeList<Outs...>, Ins>(launch, planner.plan(), functor);
    return results;
  }

  // The CPU's loops widen bfloat16 themselves. float16 has instructions that they would not find.
  template <typename U>
  using Tiled = std::conditional_t<std::is_same_v<U, BFloat16>, U, ComputeType<U>>;

  template <size_t kIndex, typename Made>
  static const DenseTensor* Nth(const Made* results) {
    if constexpr (sizeof...(Outs) == 1) {
      return results;
    } else {
      return &std::get<kIndex>(*results);
    }
  }
};

template <typename T, typename Functor, typename... Inputs>
using MappingOf =
    Mapping<T, Functor,
            typename Stored<
                T, std::invoke_result_t<const Functor&,
                                        ComputeType<typename Operand<T, Inputs>::Type>...>>::Types,
            Inputs...>;

}  // namespace internal::inline LODEN_BUILD_KIND

inline namespace LODEN_BUILD_KIND {

// functor(inputs...), with the inputs broadcast against each other, into one Out for each result.
//
//   MapInto<T>(ctx, Select(), {out}, As<bool>{condition}, a, b);
template <typename T, typename Functor, typename... Inputs>
auto MapInto(const Context& ctx, const Functor& functor,
             const typename internal::MappingOf<T, Functor, Inputs...>::Targets& outs,
             const Inputs&... inputs) {
  static_assert(((internal::Operand<T, Inputs>::kRole == internal::Role::kElements) && ...));
  using Mapping = internal::MappingOf<T, Functor, Inputs...>;
  const auto tensors = Mapping::TensorsOf(inputs...);
  const Shape& first = tensors[0]->shape();
  if (std::ranges::all_of(tensors, [&](auto* tensor) { return tensor->shape() == first; }))
    return Mapping::Run(ctx, functor, outs, first, nullptr, tensors);
  return Mapping::Run(ctx, functor, outs, internal::CommonShape(tensors), nullptr, tensors);
}

// The same, into new tensors, which are laid out as EmptyLike says.
template <typename T, typename Functor, typename... Inputs>
auto Map(const Context& ctx, const Functor& functor, const Inputs&... inputs) {
  return MapInto<T>(ctx, functor, {}, inputs...);
}

// The same over the rows of `lod`, for results of `shape`. Inputs may also be PerSequence or
// RowPosition. Threads share the rows evenly, however long the sequences are.
//
//   MapSequencesInto<T>(ctx, Minus(), {out}, lod, x.shape(), x, PerSequence{means});
template <typename T, typename Functor, typename... Inputs>
auto MapSequencesInto(const Context& ctx, const Functor& functor,
                      const typename internal::MappingOf<T, Functor, Inputs...>::Targets& outs,
                      const LoD& lod, const Shape& shape, const Inputs&... inputs) {
  RequireRows(lod, shape);
  using Mapping = internal::MappingOf<T, Functor, Inputs...>;
  return Mapping::Run(ctx, functor, outs, shape, &lod, Mapping::TensorsOf(inputs...));
}

template <typename T, typename Functor, typename... Inputs>
auto MapSequences(const Context& ctx, const Functor& functor, const LoD& lod, const Shape& shape,
                  const Inputs&... inputs) {
  return MapSequencesInto<T>(ctx, functor, {}, lod, shape, inputs...);
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden

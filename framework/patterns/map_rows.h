#pragma once

// The row-wise pattern: any number of passes over a row while it is in the cache, and no full-size
// temporary. The functor gets a `row`, and then a view of that row in each operand:
//
//   LODEN_HOST_DEVICE void operator()(auto row, auto x, auto weight, auto y) const {
//     const auto total = row.Sum([=](int64_t j) { return x[j]; });
//     row.ForEach([=](int64_t j) { y[j] = x[j] / total * weight[j]; });
//   }
//   ...
//   return MapRows<T>(ctx, Functor(), x, PerColumn{weight}, out);
//
// A row has size(), and the passes ForEach, Sum, Max and Min, which call their argument once for
// each column, many at once: as vector lanes on the CPU, and as a team of threads on a GPU. A pass
// may read any column of an input, but touches only its own in the other views.
//
//   operand                  view
//   DenseTensor, As<U>       x[j]          All have the first one's shape.
//   PerColumn                weight[j]     The same for every row.
//   PerRow<U>                label         A number. It broadcasts over the other axes.
//   Out, OutAs<U>            y[j] = v      Cannot be read.
//   OutPerRow<U>             loss = v
//   ColumnSums<U>            sums[j] += v  Over all the rows, in an order that the shape fixes.
//   Scratch                  kept[j]       Carries values from one pass to the next.
//
// It returns its output, or a std::tuple of them, in order.
//
// A functor that derives from AcrossRows is several times faster on the CPU for short rows, and
// along an axis that is not the last. Its numbers may then be vectors with a row in each lane, so
// it must keep to `auto`, the four operators, Exp, Log and Sqrt, and do all else through Each. It
// has no ColumnSums.

#include <tuple>
#include <type_traits>
#include <utility>

#include "loden/framework/patterns/device/map_rows.h"
#include "loden/framework/patterns/device/reduce.h"
#include "loden/framework/patterns/for_each.h"
#include "loden/framework/patterns/operands.h"
#include "loden/framework/patterns/row_pass.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/across_rows.h"
#include "loden/framework/patterns/cpu/map_rows.h"
#endif

namespace loden {

// Where U is left out, it is the T that the pattern is called with.
struct PerColumn {
  const DenseTensor& tensor;
};
template <typename U = void>
struct PerRow {
  const DenseTensor& tensor;
};
template <Element U>
struct OutAs {
  Out out = {};
};
template <typename U = void>
struct OutPerRow {
  Out out = {};
};
template <typename U = void>
struct ColumnSums {
  Out out = {};
};
struct Scratch {};

struct AcrossRows {};

// `function(numbers...)`, also where an AcrossRows functor's numbers are vectors.
template <typename Function, typename First, typename... Rest>
LODEN_HOST_DEVICE auto Each(const Function& function, const First& first, const Rest&... rest) {
  if constexpr (std::is_arithmetic_v<First>) {
    return function(first, rest...);
  } else {
    return first.Map(function, rest...);
  }
}

namespace internal {

template <typename T>
struct Operand<T, PerColumn> : OperandOf<T, Role::kPerColumn> {};
template <typename T, typename U>
struct Operand<T, PerRow<U>> : OperandOf<OrElse<U, T>, Role::kPerRow> {};
template <typename T>
struct Operand<T, Out> : OperandOf<T, Role::kElements, true> {};
template <typename T, typename U>
struct Operand<T, OutAs<U>> : OperandOf<U, Role::kElements, true> {};
template <typename T, typename U>
struct Operand<T, OutPerRow<U>> : OperandOf<OrElse<U, T>, Role::kPerRow, true> {};
template <typename T, typename U>
struct Operand<T, ColumnSums<U>> : OperandOf<OrElse<U, T>, Role::kSums, true> {};
template <typename T>
struct Operand<T, Scratch> : OperandOf<ComputeType<T>, Role::kScratch> {};

inline Out OutOf(Out out) { return out; }
Out OutOf(const auto& mark) { return mark.out; }

// The same operand, once half types have been widened.
template <typename Op>
using Widened = OperandOf<ComputeType<typename Op::Type>, Op::kRole, Op::kWritten>;

template <typename Op, typename Mark>
void AddTo(RowPass& pass, const Mark& mark) {
  using Held = typename Op::Type;
  if constexpr (Op::kWritten) {
    pass.AddOutput(OutOf(mark), Op::kRole, kDataTypeOf<Held>, kDataTypeOf<ComputeType<Held>>);
  } else {
    pass.AddInput(TensorOf<Held>(mark), Op::kRole, kDataTypeOf<ComputeType<Held>>);
  }
}

#ifndef __CUDACC__
template <typename... Ops, typename Functor>
void RunOnCpu(const Context& ctx, const Plan& plan, int64_t groups, const Functor& functor) {
  if constexpr (std::is_base_of_v<AcrossRows, Functor>) {
    static_assert(((Ops::kRole != Role::kSums) && ...));
    if (cpu::SuitsLanes(plan))
      return cpu::MapAcrossRows(ctx, plan, cpu::AcrossRowsLoop<Functor, Ops...>{functor});
  }
  cpu::MapRowTiles(ctx, plan, groups, cpu::RowLoop<Functor, Ops...>{functor});
}
#endif

// For the CPU, a column at a time.
template <typename U>
struct AddGroups {
  LODEN_HOST_DEVICE void operator()(int64_t column) const {
    double total = sums[column];
    for (int64_t group = 1; group < groups; ++group) total += sums[group * width + column];
    Store(totals, column, total);
  }

  const double* sums;
  U* totals;
  int64_t groups;
  int64_t width;
};

inline namespace LODEN_BUILD_KIND {

// A std::tuple of the operand's result, or an empty one.
template <typename Op, typename Mark>
auto ResultOf(const Context& ctx, RowPass& pass, size_t operand, const Mark& mark) {
  using U = typename Op::Type;
  if constexpr (Op::kRole == Role::kSums) {
    const DenseTensor& sums = pass.made(operand);
    DenseTensor totals = mark.out.GetPacked(ctx, {sums.shape()[1]}, kDataTypeOf<U>, {});
    Launch launch(ctx);
    const int64_t groups = sums.shape()[0];
    const int64_t width = totals.numel();
    U* data = launch.Write<U>(totals);
#ifndef __CUDACC__
    if (ctx.place().is_cpu()) {
      ForEach(launch, width, AddGroups<U>{launch.Read<double>(sums), data, groups, width});
    } else
#endif
        if (width > 0) {
      using A = ComputeType<U>;
      device::ReduceSegments(launch, SumOf<A>(),
                             RowReader<A>{launch.Read<A>(sums), groups, groups, width, width},
                             {nullptr, 1, groups}, device::StoreRows<U>{data, width});
    }
    return std::tuple(mark.out.Deliver(ctx, std::move(totals)));
  } else if constexpr (Op::kWritten) {
    return std::tuple(std::move(pass.made(operand)));
  } else {
    return std::tuple<>();
  }
}

}  // namespace LODEN_BUILD_KIND
}  // namespace internal

inline namespace LODEN_BUILD_KIND {

// Its rows run along `axis`. The first operand is a tensor.
template <typename T, typename Functor, typename... Marks>
auto MapRowsAlong(const Context& ctx, int64_t axis, const Functor& functor, const Marks&... marks) {
  using internal::Operand;
  using internal::Role;
  static_assert(sizeof...(Marks) <= internal::kMaxOperands);
  const Shape& shape = static_cast<const DenseTensor&>(std::get<0>(std::tie(marks...))).shape();
  internal::RowPass pass(ctx, shape, axis, ((Operand<T, Marks>::kRole == Role::kSums) || ...));
  (internal::AddTo<Operand<T, Marks>>(pass, marks), ...);
  Launch launch(ctx);
  internal::Planner planner(launch, shape, pass.uses(), pass.axis());
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) {
    internal::RunOnCpu<internal::Widened<Operand<T, Marks>>...>(ctx, planner.plan(), pass.groups(),
                                                                functor);
  } else
#endif
  {
    device::MapRows<std::is_base_of_v<AcrossRows, Functor>, Operand<T, Marks>...>(
        launch, planner.plan(), pass, functor);
  }
  auto results = [&]<size_t... k>(std::index_sequence<k...>) {
    return std::tuple_cat(internal::ResultOf<Operand<T, Marks>>(ctx, pass, k, marks)...);
  }(std::index_sequence_for<Marks...>());
  if constexpr (std::tuple_size_v<decltype(results)> == 1) {
    return std::get<0>(std::move(results));
  } else {
    return results;
  }
}

// Its rows run along the last axis.
template <typename T, typename Functor, typename... Marks>
auto MapRows(const Context& ctx, const Functor& functor, const Marks&... marks) {
  return MapRowsAlong<T>(ctx, -1, functor, marks...);
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden

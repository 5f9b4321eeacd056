#pragma once

// Patterns that change some rows of tensors, picked by indices that may repeat. They use no
// atomics, so results repeat exactly, and on a device they skip an index that is out of range.

#include <array>
#include <cstdint>
#include <utility>

#include "loden/framework/patterns/device/scatter.h"
#include "loden/framework/patterns/scatter_plan.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/scatter.h"
#endif

namespace loden {
namespace internal {

template <typename A>
struct AddScaled {
  LODEN_HOST_DEVICE A operator()(A total, A element) const {
    return Plus()(element, Times()(scale, total));
  }

  A scale;
};

}  // namespace internal

inline namespace LODEN_BUILD_KIND {

// `rows` has a row for each index. For each distinct index, the elements of that row of the targets
// become `update(total, their values...)`, where the total is over the rows that have the index.
// The targets have one shape, and hold T unless they are marked As<U>.
template <typename T, typename Update, typename... Targets>
void UpdateRows(const Context& ctx, const Update& update, const Indices& indices,
                const DenseTensor& rows, const Targets&... targets) {
  using internal::Operand;
  rows.RequireDataType(kDataTypeOf<T>);
  const internal::ScatterPlan plan(
      ctx, indices, rows, {internal::TensorOf<typename Operand<T, Targets>::Type>(targets)...});
  if (rows.numel() == 0) return;
  Launch launch(ctx);
  const RowReader<T> reader = plan.Read<T>(launch);
  const auto updater = [&]<size_t... k>(std::index_sequence<k...>) {
    return device::MakeUpdater(update, reader.width,
                               launch.Write<typename Operand<T, Targets>::Type>(plan.target(k))...);
  }(std::index_sequence_for<Targets...>());
#ifndef __CUDACC__
  if (ctx.place().is_cpu()) {
    cpu::UpdateRows(ctx, updater, plan.ids().HostRead<int64_t>(), indices.limit(), reader);
    return plan.Finish();
  }
#endif
  device::UpdateRows(launch, updater, plan.ids(), indices.limit(), reader);
  plan.Finish();
}

// Adds each of `rows`, times `scale`, to the target's row at its index.
template <typename T>
void ScatterAddRows(const Context& ctx, const Indices& indices, const DenseTensor& rows,
                    const DenseTensor& target, ComputeType<T> scale = 1) {
#ifndef __CUDACC__
  // Grouping the indices costs more than the additions.
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, int32_t> ||
                std::is_same_v<T, int64_t>) {
    if (ctx.place().is_cpu()) {
      const internal::ScatterPlan plan(ctx, indices, rows, {&target});
      Launch launch(ctx);
      cpu::AddRowsInOrder(ctx, plan.ids().Read<int64_t>(ctx), indices.limit(), plan.Read<T>(launch),
                          scale, launch.Write<T>(plan.target(0)));
      return plan.Finish();
    }
  }
#endif
  UpdateRows<T>(ctx, internal::AddScaled<ComputeType<T>>{scale}, indices, rows, target);
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden

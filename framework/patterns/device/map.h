#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "loden/framework/patterns/device/threads.h"
#include "loden/framework/patterns/map_results.h"
#include "loden/framework/patterns/plan.h"

namespace loden::device {

// Where each of a plan's operands has one element, counted over the axes up to `last_axis`.
template <int kOperands>
struct Spot {
  LODEN_HOST_DEVICE Spot(const internal::Plan& plan, int64_t element, int last_axis) {
    for (int axis = last_axis; axis >= 0 && element > 0; --axis) {
      const bool is_outermost = element < plan.extents[axis];
      const int64_t index = is_outermost ? element : element % plan.extents[axis];
      element = is_outermost ? 0 : element / plan.extents[axis];
      for (int i = 0; i < kOperands; ++i) offsets[i] += index * plan.operands[i].strides[axis];
      if (axis == plan.row_axis()) position = index;
    }
    if (plan.segments.offsets == nullptr) return;
    const int64_t sequence = plan.segments.Holding(position);
    for (int i = 0; i < kOperands; ++i) {
      if (plan.operands[i].role == internal::Role::kPerSequence)
        offsets[i] += (sequence - position) * plan.operands[i].strides[plan.row_axis()];
    }
    position -= plan.segments.begin(sequence);
  }

  template <typename T>
  LODEN_HOST_DEVICE T* In(const internal::Plan& plan, int operand) const {
    return static_cast<T*>(plan.operands[operand].data) + offsets[operand];
  }

  int64_t offsets[kOperands] = {};
  int64_t position = 0;  // Of its row, in its sequence.
};

// A thread an element.
template <typename Functor, typename Outs, typename Ins>
struct MapThread;

template <typename Functor, typename... Outs, typename... Ins>
struct MapThread<Functor, TypeList<Outs...>, TypeList<Ins...>> {
  using Where = Spot<sizeof...(Outs) + sizeof...(Ins)>;

  LODEN_HOST_DEVICE void operator()(int64_t element) const {
    Do(Where(plan, element, plan.column_axis()), std::index_sequence_for<Outs...>(),
       std::index_sequence_for<Ins...>());
  }

  template <size_t... kOut, size_t... kIn>
  LODEN_HOST_DEVICE void Do(const Where& at, std::index_sequence<kOut...> /*outputs*/,
                            std::index_sequence<kIn...> /*inputs*/) const {
    internal::StoreResults(functor(Read<Ins>(at, sizeof...(Outs) + kIn)...), 0,
                           at.template In<Outs>(plan, kOut)...);
  }

  template <typename In>
  LODEN_HOST_DEVICE ComputeType<In> Read(const Where& at, int operand) const {
    if (plan.operands[operand].role == internal::Role::kPosition)
      return Convert<ComputeType<In>>(at.position);
    return Load<ComputeType<In>>(at.template In<const In>(plan, operand), 0);
  }

  internal::Plan plan;
  Functor functor;
};

}  // namespace loden::device

#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "loden/framework/patterns/convert.h"
#include "loden/framework/patterns/device/threads.h"
#include "loden/framework/patterns/map_plan.h"

namespace loden::device {

// A thread an element. Every thread takes the same branch on each operand's dtype.
template <typename In, typename Functor, size_t... kInput>
struct MapThread {
  LODEN_HOST_DEVICE void operator()(int64_t element) const {
    constexpr int kOperands = sizeof...(kInput) + 1;
    int64_t offsets[kOperands] = {};
    for (int axis = plan.rank - 1; axis >= 0; --axis) {
      const int64_t index = axis == 0 ? element : element % plan.extents[axis];
      if (axis > 0) element /= plan.extents[axis];
      for (int i = 0; i < kOperands; ++i) offsets[i] += index * plan.operands[i].strides[axis];
    }
    Write(plan.operands[0], offsets[0],
          functor(Read(plan.operands[kInput + 1], offsets[kInput + 1])...));
  }

  LODEN_HOST_DEVICE static In Read(const internal::MapPlan::Operand& operand, int64_t offset) {
    return VisitDataType(operand.dtype, [&](auto tag) {
      return Load<In>(static_cast<const typename decltype(tag)::Type*>(operand.data), offset);
    });
  }

  template <typename Out>
  LODEN_HOST_DEVICE static void Write(const internal::MapPlan::Operand& operand, int64_t offset,
                                      Out value) {
    VisitDataType(operand.dtype, [&](auto tag) {
      Store(static_cast<typename decltype(tag)::Type*>(operand.data), offset, value);
    });
  }

  internal::MapPlan plan;
  Functor functor;
};

inline namespace LODEN_BUILD_KIND {

template <typename In, typename Functor, size_t... kInput>
void Map(const Launch& launch, const internal::MapPlan& plan, const Functor& functor,
         std::index_sequence<kInput...> /*inputs*/) {
  RunThreads(launch, plan.numel, MapThread<In, Functor, kInput...>{plan, functor});
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device

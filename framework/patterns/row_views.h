#pragma once

// What the CPU's and the devices' formulations of MapRows share.

#include <cstdint>
#include <type_traits>

#include "loden/framework/patterns/convert.h"
#include "loden/framework/patterns/plan.h"
#include "loden/framework/patterns/reducers.h"

namespace loden::internal {

// An element that can only be written.
template <typename T>
struct Slot {
  template <typename V>
  LODEN_HOST_DEVICE void operator=(V value) const {  // NOLINT(misc-unconventional-assign-operator)
    Store(data, 0, value);
  }

  T* data;
};

// A functor gets a PerRow operand's one element, and any other's whole view.
template <typename Op, typename View>
LODEN_HOST_DEVICE auto OneIfPerRow(View view) {
  if constexpr (Op::kRole == Role::kPerRow) {
    return view[0];
  } else {
    return view;
  }
}

// The reducer that combines the totals of a long row's blocks.
template <template <typename> typename Reducer, typename A>
using ForBlocks = Reducer<std::conditional_t<std::is_same_v<Reducer<A>, SumOf<float>>, double, A>>;

// A row's reducing passes, from its Reduce<Reducer>(term). Long sums keep their digits, and NaN
// propagates.
template <typename Row>
struct RowReductions {
  template <typename Term>
  LODEN_HOST_DEVICE auto Sum(const Term& term) const {
    return static_cast<const Row*>(this)->template Reduce<SumOf>(term);
  }
  template <typename Term>
  LODEN_HOST_DEVICE auto Max(const Term& term) const {
    return static_cast<const Row*>(this)->template Reduce<MaxOf>(term);
  }
  template <typename Term>
  LODEN_HOST_DEVICE auto Min(const Term& term) const {
    return static_cast<const Row*>(this)->template Reduce<MinOf>(term);
  }

 private:
  friend Row;
  RowReductions() = default;
};

}  // namespace loden::internal

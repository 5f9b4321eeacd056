#pragma once

// A reducer says how a run of elements becomes one value:
//
//   Accumulator                the type that it works in; elements are converted to it
//   Identity()                 the total of nothing
//   Lift(element)              one element's contribution
//   Combine(earlier, later)    associative and commutative; patterns choose the order, by shape
//   Weight(count)              what Finish needs to know of a run's length, worked out once a run
//   Finish(total, weight)      the result for a run that is not empty
//   empty_value                the result for one that is
//   ForRow(number)             optional: a copy of it whose Lift suits that row of some segments
//
// Derive from one of these, and replace what differs.

#include <cstdint>
#include <limits>
#include <type_traits>

#include "loden/core/macros.h"
#include "loden/framework/math/arithmetic.h"
#include "loden/framework/math/basic.h"

namespace loden {

template <typename Reducer>
concept KnowsRows = requires(const Reducer& reducer) { reducer.ForRow(int64_t()); };

template <typename Reducer>
LODEN_HOST_DEVICE Reducer ForRow(const Reducer& reducer, [[maybe_unused]] int64_t number) {
  if constexpr (KnowsRows<Reducer>) {
    return reducer.ForRow(number);
  } else {
    return reducer;
  }
}

template <typename A>
struct ReducerBase {
  using Accumulator = A;
  LODEN_HOST_DEVICE A Lift(A element) const { return element; }
  LODEN_HOST_DEVICE int64_t Weight(int64_t count) const { return count; }
  LODEN_HOST_DEVICE A Finish(A total, int64_t /*count*/) const { return total; }

  A empty_value = 0;
};

template <typename A>
struct SumOf : ReducerBase<A> {
  LODEN_HOST_DEVICE A Identity() const { return 0; }
  LODEN_HOST_DEVICE A Combine(A earlier, A later) const { return Plus()(earlier, later); }
};

// NaN propagates. A zero comes out as +0, since back ends meet the
// elements in different orders, and would break a tie with -0 differently.
template <typename A>
struct ExtremeOf : ReducerBase<A> {
  LODEN_HOST_DEVICE A Finish(A total, int64_t /*count*/) const { return total + 0; }
};

template <typename A>
struct MaxOf : ExtremeOf<A> {
  using Limits = std::numeric_limits<A>;
  LODEN_HOST_DEVICE A Identity() const {
    return std::is_integral_v<A> ? Limits::lowest() : -Limits::infinity();
  }
  LODEN_HOST_DEVICE A Combine(A earlier, A later) const { return Max(earlier, later); }
};

template <typename A>
struct MinOf : ExtremeOf<A> {
  using Limits = std::numeric_limits<A>;
  LODEN_HOST_DEVICE A Identity() const {
    return std::is_integral_v<A> ? Limits::max() : Limits::infinity();
  }
  LODEN_HOST_DEVICE A Combine(A earlier, A later) const { return Min(earlier, later); }
};

}  // namespace loden

#pragma once

// The reductions that dense and ragged operators share. Their loops are slow to compile, so
// stock_reducers_kernel.cc does it once.

#include <cstdint>

#include "loden/framework/patterns/reduce.h"
#include "loden/framework/patterns/reducers.h"

namespace loden {

enum class Divisor : uint8_t { kOne, kCount, kRootOfCount };

template <typename A>
struct ScaledSum : SumOf<A> {
  explicit ScaledSum(Divisor kind = Divisor::kOne, A empty = 0)
      : SumOf<A>{{empty}}, divisor(kind) {}

  LODEN_HOST_DEVICE A Weight(int64_t count) const {
    if (divisor == Divisor::kOne) return 1;
    const auto length = static_cast<A>(count);
    return 1 / (divisor == Divisor::kCount ? length : Sqrt(length));
  }
  LODEN_HOST_DEVICE A Finish(A total, A weight) const { return total * weight; }

  Divisor divisor;
};

#define LODEN_REDUCTION(prefix, T, Reducer)                                     \
  prefix DenseTensor ReduceSegments<T>(Launch&, const Reducer<ComputeType<T>>&, \
                                       const RowReader<T>&, const Segments&, const Shape&);

#define LODEN_FLOAT_REDUCTIONS(prefix, Reducer) \
  LODEN_REDUCTION(prefix, Float16, Reducer)     \
  LODEN_REDUCTION(prefix, BFloat16, Reducer)    \
  LODEN_REDUCTION(prefix, float, Reducer)       \
  LODEN_REDUCTION(prefix, double, Reducer)

#define LODEN_STOCK_REDUCTIONS(prefix)      \
  LODEN_FLOAT_REDUCTIONS(prefix, ScaledSum) \
  LODEN_FLOAT_REDUCTIONS(prefix, MaxOf)     \
  LODEN_FLOAT_REDUCTIONS(prefix, MinOf)     \
  LODEN_REDUCTION(prefix, int64_t, SumOf)   \
  LODEN_REDUCTION(prefix, int64_t, MaxOf)   \
  LODEN_REDUCTION(prefix, int64_t, MinOf)   \
  LODEN_REDUCTION(prefix, uint64_t, MaxOf)  \
  LODEN_REDUCTION(prefix, uint64_t, MinOf)

inline namespace LODEN_BUILD_KIND {
LODEN_STOCK_REDUCTIONS(extern template)
}  // namespace LODEN_BUILD_KIND
}  // namespace loden

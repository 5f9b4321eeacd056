#pragma once

#include "loden/framework/patterns/map.h"
#include "loden/kernels/dense/stock_reducers.h"

namespace loden {

struct WideProduct {
  template <typename A>
  LODEN_HOST_DEVICE StoreAs<A> operator()(A a, A b) const {
    return {a * b};
  }
};

inline namespace LODEN_BUILD_KIND {

// Down each column of each sequence, in the type that T is computed in.
template <typename T, typename A = ComputeType<T>>
DenseTensor SumOfProducts(const Context& ctx, const DenseTensor& a, const DenseTensor& b,
                          const LoD& lod) {
  const DenseTensor products = Map<T>(ctx, WideProduct(), a, b);
  return ReduceSequences<A>(ctx, ScaledSum<A>(), Rows(ctx, products), lod);
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden

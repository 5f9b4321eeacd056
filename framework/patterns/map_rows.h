#pragma once

#include <cstdint>

#include "loden/framework/patterns/map.h"
#include "loden/framework/patterns/reduce.h"

#ifndef __CUDACC__
namespace loden::cpu {

// Both passes over a row while it is in the cache.
template <int kLanes, typename T, typename Reducer, typename Functor>
void MapRowRange(const Reducer reducer, const Functor functor, const T* x, T* y, int64_t rows,
                 int64_t width) {
  using A = typename Reducer::Accumulator;
  for (; rows > 0; --rows, x += width, y += width) {
    const A summary = reducer.Finish(ReduceRun<kLanes>(reducer, x, width), reducer.Weight(width));
#pragma omp simd
    for (int64_t j = 0; j < width; ++j) Store(y, j, functor(Load<A>(x, j), summary));
  }
}

}  // namespace loden::cpu
#endif

namespace loden::inline LODEN_BUILD_KIND {

// The row-wise pattern: each element becomes `functor(element, summary)`, where the summary is the
// reducer's result for its run along the last axis. Both are the reducer's Accumulator.
template <typename T, typename Reducer, typename Functor>
DenseTensor MapRows(const Context& ctx, const Reducer& reducer, const Functor& functor,
                    const DenseTensor& x) {
  using A = typename Reducer::Accumulator;
  const int64_t width = x.extent(-1);
  DenseTensor y = Empty(ctx, x.shape(), kDataTypeOf<T>);
#ifndef __CUDACC__
  // Longer rows are shared between threads, in two passes.
  if (ctx.place().is_cpu() && width > 0 && width <= cpu::kTaskElements) {
    const DenseTensor packed = Contiguous(ctx, x);
    const T* in = packed.Read<T>(ctx);
    T* out = y.Write<T>(ctx);
    cpu::RunRanges(ctx, x.numel() / width, width, [&](int64_t first, int64_t last) {
      RunVectorized([&](auto bytes) {
        cpu::MapRowRange<decltype(bytes)::value / sizeof(ComputeType<T>)>(
            reducer, functor, in + first * width, out + first * width, last - first, width);
      });
    });
    return y;
  }
#endif
  MapInto<A>(ctx, functor, y, x, Reduce<T, A>(ctx, reducer, x, Dims{-1}, /*keep_dims=*/true));
  return y;
}

}  // namespace loden::inline LODEN_BUILD_KIND

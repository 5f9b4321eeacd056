#pragma once

#include <cstdint>

#include "loden/framework/creation.h"
#include "loden/framework/operators/out.h"
#include "loden/framework/patterns/device/scan.h"

#ifdef __CUDACC__
#include "loden/framework/patterns/cuda/scan.h"
#else
#include "loden/framework/patterns/cpu/scan.h"
#endif

namespace loden {
namespace internal {

// A reducer whose elements are totals already.
template <typename Reducer>
struct OfTotals : Reducer {
  LODEN_HOST_DEVICE auto Lift(typename Reducer::Accumulator total) const { return total; }
};

inline namespace LODEN_BUILD_KIND {

template <typename Reducer, typename T, typename Out>
void RunChunks(const Launch& launch, const device::ScanChunks<Reducer, T, Out>& chunks) {
#ifdef __CUDACC__
  if (device::ScansInWarps(chunks.length, chunks.inner)) {
    return device::RunThreads(
        launch, chunks.outer * chunks.count() * cuda::kWarp,
        cuda::ScanWarp<Reducer, T, Out>{chunks, device::Divider(chunks.count())});
  }
#else
  if (launch.context().place().is_cpu()) return cpu::ScanChunks(launch.context(), chunks);
#endif
  device::RunThreads(launch, chunks.outer * chunks.count() * chunks.inner,
                     device::ScanThread<device::ScanChunks<Reducer, T, Out>>{chunks});
}

// Totals each chunk, scans those totals in the same way, and then scans each chunk from what came
// before it. No running total is long, so sums keep their digits.
template <bool kOfTotals, typename Reducer, typename T, typename Out>
void ScanInChunks(Launch& launch, const Reducer& reducer, const T* x, Out* y, int64_t outer,
                  int64_t length, int64_t inner) {
  using A = typename Reducer::Accumulator;
  const int64_t side = !launch.context().place().is_cpu() ? device::ScanSide(outer, length, inner)
                       : inner == 1                       ? 2048
                                                          : 128;
  device::ScanChunks<Reducer, T, Out> chunks{reducer, x,      nullptr, nullptr,
                                             outer,   length, inner,   side};
  if (chunks.count() > 1) {
    A* totals = chunks.totals = launch.Scratch<A>({outer, chunks.count(), inner});
    RunChunks(launch, chunks);
    using Again = std::conditional_t<kOfTotals, Reducer, OfTotals<Reducer>>;
    ScanInChunks<true>(launch, Again{reducer}, totals, totals, outer, chunks.count(), inner);
  }
  chunks.y = y;
  RunChunks(launch, chunks);
}

}  // namespace LODEN_BUILD_KIND
}  // namespace internal

inline namespace LODEN_BUILD_KIND {

// Each element combined with all before it along `axis`. It uses the reducer's Identity, Lift and
// Combine, in an order that the shape fixes.
template <typename T, typename Result = T, typename Reducer>
DenseTensor Scan(const Context& ctx, const Reducer& reducer, const DenseTensor& x, int64_t axis,
                 Out out = {}) {
  const Shape& shape = x.shape();
  const int along = shape.Axis(axis);
  DenseTensor y = out.GetPacked(ctx, shape, kDataTypeOf<Result>, {&x});
  const DenseTensor packed = Contiguous(ctx, x);
  Launch launch(ctx);
  const T* elements = launch.Read<T>(packed);
  if (x.numel() > 0) {
    internal::ScanInChunks<false>(launch, reducer, elements, launch.Write<Result>(y),
                                  shape.Product(0, along), shape[along],
                                  shape.Product(along + 1, shape.rank()));
  }
  return out.Deliver(ctx, std::move(y));
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden

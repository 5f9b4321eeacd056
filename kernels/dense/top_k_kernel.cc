#include <tuple>

#include "loden/framework/operators/registration.h"
#include "loden/framework/overlap.h"
#include "loden/framework/patterns/for_each.h"
#include "loden/framework/patterns/sort.h"

namespace loden {
namespace {

// Each row of the positions is a segment. The results have that axis in the middle of [outer, k,
// inner].
template <typename T>
struct TakeAtPositions {
  LODEN_HOST_DEVICE void operator()(SegmentRow at, int64_t column) const {
    const int64_t position = sorted[(at.segment * inner + column) * k + at.position];
    positions[at.row * inner + column] = position;
    values[at.row * inner + column] = x[(at.segment * length + position) * inner + column];
  }

  const T* x;
  const int64_t* sorted;
  T* values;
  int64_t* positions;
  int64_t length;
  int64_t k;
  int64_t inner;
};

// A view with that axis last, and the others in order.
DenseTensor MovedLast(const DenseTensor& x, int axis) {
  Dims order;
  for (int other = 0; other < x.rank(); ++other) order.push_back(other);
  return x.Permute(order.Without(axis).With(x.rank() - 1, axis));
}

template <typename T>
std::tuple<DenseTensor, DenseTensor> TopKKernel(const Context& ctx, const DenseTensor& x, int64_t k,
                                                int64_t axis, bool largest, Out values_out,
                                                Out positions_out) {
  const int along = x.shape().Axis(axis);
  const DenseTensor packed = Contiguous(ctx, x);
  const DenseTensor sorted =
      Sort<T>(ctx, Itself(), largest ? Order::kDescending : Order::kAscending,
              along == x.rank() - 1 ? packed : MovedLast(packed, along), k);
  Shape shape = x.shape();
  shape.SetExtent(along, k);
  if (values_out.given() != nullptr && positions_out.given() != nullptr)
    RequireApart(*values_out.given(), *positions_out.given());
  DenseTensor values = values_out.GetPacked(ctx, shape, x.dtype(), {&x});
  DenseTensor positions = positions_out.GetPacked(ctx, shape, DataType::kInt64, {&x});
  const int64_t outer = shape.Product(0, along);
  const int64_t inner = shape.Product(along + 1, shape.rank());
  Launch launch(ctx);
  ForEachInSegments(launch, {nullptr, outer, k}, outer * k, inner,
                    TakeAtPositions<T>{launch.Read<T>(packed), launch.Read<int64_t>(sorted),
                                       launch.Write<T>(values), launch.Write<int64_t>(positions),
                                       x.shape()[along], k, inner});
  return {values_out.Deliver(ctx, std::move(values)),
          positions_out.Deliver(ctx, std::move(positions))};
}

LODEN_REGISTER_KERNEL("top_k", TopKKernel, NumberTypes, "x", "k", Parameter("axis", -1),
                      Parameter("largest", true), "values", "positions");

}  // namespace
}  // namespace loden

#include <tuple>

#include "loden/framework/operators/registration.h"
#include "loden/framework/overlap.h"
#include "loden/framework/patterns/for_each.h"
#include "loden/framework/patterns/sort.h"

namespace loden {
namespace {

// Each row of `x` is a segment of the result.
template <typename T>
struct TakeAtPositions {
  LODEN_HOST_DEVICE void operator()(SegmentRow at, int64_t /*column*/) const {
    taken[at.row] = x[at.segment * length + positions[at.row]];
  }

  const T* x;
  const int64_t* positions;
  T* taken;
  int64_t length;
};

template <typename T>
std::tuple<DenseTensor, DenseTensor> TopKKernel(const Context& ctx, const DenseTensor& x, int64_t k,
                                                int64_t axis, bool largest, Out values_out,
                                                Out positions_out) {
  const DenseTensor rows = Contiguous(ctx, x.Transpose(axis, -1));
  const DenseTensor positions =
      Sort<T>(ctx, Itself(), largest ? Order::kDescending : Order::kAscending, rows, k);
  const DenseTensor values = Empty(ctx, positions.shape(), x.dtype());
  Launch launch(ctx);
  ForEachInSegments(launch, {nullptr, k == 0 ? 0 : values.numel() / k, k}, values.numel(), 1,
                    TakeAtPositions<T>{launch.Read<T>(rows), launch.Read<int64_t>(positions),
                                       launch.Write<T>(values), rows.extent(-1)});

  const auto in_place = [&](const DenseTensor& result) {
    return Contiguous(ctx, result.Transpose(axis, -1));
  };
  const DenseTensor found = in_place(positions);
  if (positions_out.given() != nullptr) {
    // Both are checked before either is written.
    const DenseTensor checked = positions_out.Get(ctx, found.shape(), found.dtype());
    if (values_out.given() != nullptr) RequireApart(*values_out.given(), checked);
  }
  return {values_out.Deliver(ctx, in_place(values)), positions_out.Deliver(ctx, found)};
}

LODEN_REGISTER_KERNEL("top_k", TopKKernel, NumberTypes, "x", "k", Parameter("axis", -1),
                      Parameter("largest", true), "values", "positions");

}  // namespace
}  // namespace loden

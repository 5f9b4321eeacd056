#include "loden/framework/math.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/device/sequence_columns.h"
#include "loden/framework/patterns/map.h"
#include "loden/framework/patterns/stretches.h"
#include "loden/kernels/sequence/shapes.h"
#include "loden/kernels/sequence/sum_of_products.h"

namespace loden {
namespace {

struct PowerBelow {
  template <typename A>
  LODEN_HOST_DEVICE StoreAs<A> operator()(A x, A top) const {
    return {Exp(x - top)};
  }
};

struct SoftmaxSlope {
  LODEN_HOST_DEVICE auto operator()(auto dy, auto y, auto mean) const { return y * (dy - mean); }
};

struct SoftmaxColumn {
  LODEN_HOST_DEVICE void operator()(auto column, auto y, auto x) const {
    const auto top = column.Max([=](int64_t i) { return x[i]; });
    const auto scale = 1 / column.Sum([=](int64_t i) { return Exp(x[i] - top); });
    column.ForEach([=](int64_t i) { y[i] = Exp(x[i] - top) * scale; });
  }
};

struct SoftmaxGradColumn {
  LODEN_HOST_DEVICE void operator()(auto column, auto dx, auto dy, auto y) const {
    const auto mean = column.Sum([=](int64_t i) { return dy[i] * y[i]; });
    column.ForEach([=](int64_t i) { dx[i] = SoftmaxSlope()(dy[i], y[i], mean); });
  }
};

// Runs `steps` on stretches, for a result like `x`.
LoDTensor Fused(const Context& ctx, const LoDTensor& x,
                FunctionRef<DenseTensor(const Stretch&, Out)> steps) {
  RequireRows(x.lod(), x.values().shape());
  return {InStretches(ctx, x.lod(), WidthOf(x.values()), RowFor::kEachRow, x.values().shape(),
                      x.dtype(), steps),
          x.lod()};
}

template <typename T, typename A = ComputeType<T>>
LoDTensor SoftmaxKernel(const Context& ctx, const LoDTensor& x) {
  if (device::SuitsColumns(ctx, x.lod(), WidthOf(x.values()))) {
    return {device::MapColumns<T>(ctx, SoftmaxColumn(), x.lod(), x.values()), x.lod()};
  }
  return Fused(ctx, x, [&](const Stretch& part, Out out) {
    const LoD& lod = part.lod();
    const DenseTensor rows = part.Rows(x.values());
    const DenseTensor tops = ReduceSequences<T>(ctx, MaxOf<A>(), Rows(ctx, rows), lod);
    const DenseTensor powers =
        MapSequences<T>(ctx, PowerBelow(), lod, rows.shape(), rows, PerSequence<>{tops});
    const DenseTensor totals = ReduceSequences<A>(ctx, ScaledSum<A>(), Rows(ctx, powers), lod);
    return MapSequencesInto<T>(ctx, Over(), {out}, lod, rows.shape(), As<A>{powers},
                               PerSequence<A>{totals});
  });
}

template <typename T, typename A = ComputeType<T>>
LoDTensor SoftmaxGradKernel(const Context& ctx, const LoDTensor& dy, const LoDTensor& y) {
  RequireAlike("dy", dy, y);
  if (device::SuitsColumns(ctx, y.lod(), WidthOf(y.values()))) {
    return {device::MapColumns<T>(ctx, SoftmaxGradColumn(), y.lod(), dy.values(), y.values()),
            y.lod()};
  }
  return Fused(ctx, y, [&](const Stretch& part, Out out) {
    const DenseTensor slopes = part.Rows(dy.values());
    const DenseTensor shares = part.Rows(y.values());
    const DenseTensor means = SumOfProducts<T>(ctx, slopes, shares, part.lod());
    return MapSequencesInto<T>(ctx, SoftmaxSlope(), {out}, part.lod(), shares.shape(), slopes,
                               shares, PerSequence<A>{means});
  });
}

LODEN_REGISTER_KERNEL("sequence_softmax", SoftmaxKernel, FloatTypes, "x");
LODEN_REGISTER_KERNEL("sequence_softmax_grad", SoftmaxGradKernel, FloatTypes, "dy", "y");

}  // namespace
}  // namespace loden

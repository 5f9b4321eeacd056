#include <tuple>

#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/stretches.h"
#include "loden/kernels/dense/elementwise.h"
#include "loden/kernels/dense/reduce.h"
#include "loden/kernels/sequence/pool.h"
#include "loden/kernels/sequence/shapes.h"
#include "loden/kernels/sequence/sum_of_products.h"
#include "loden/kernels/sequence/within.h"

namespace loden {
namespace {

template <typename T>
LoDTensor ArithmeticKernel(const Context& ctx, const LoDTensor& x, Arithmetic operation,
                           const DenseTensor& rows) {
  const auto apply = [&](auto functor) -> LoDTensor {
    return {
        MapSequences<T>(ctx, functor, x.lod(), x.values().shape(), x.values(), PerSequence<>{rows}),
        x.lod()};
  };
  switch (operation) {
    case Arithmetic::kAdd:
      return apply(Plus());
    case Arithmetic::kSub:
      return apply(Minus());
    case Arithmetic::kMul:
      return apply(Times());
    case Arithmetic::kDiv:
      return apply(Over());
  }
  Throw(ErrorCode::kInvalidArgument, "there is no operation ", static_cast<int>(operation));
}

// Sums over the axes along which a tensor of this shape was broadcast.
DenseTensor SumTo(const Context& ctx, const DenseTensor& terms, const Shape& shape) {
  Dims axes;
  for (int axis = 1; axis < shape.rank(); ++axis) {
    if (shape[axis] != terms.shape()[axis]) axes.push_back(axis);
  }
  return axes.empty() ? terms : Sum(ctx, terms, axes, /*keep_dims=*/true);
}

// An empty sequence's divisor, which is often zero, takes no gradient.
struct QuotientSlope {
  LODEN_HOST_DEVICE auto operator()(auto total, auto divisor) const {
    return total == 0 ? 0 : -total / divisor / divisor;
  }
};

template <typename T, typename A = ComputeType<T>>
std::tuple<LoDTensor, DenseTensor> ArithmeticGradKernel(const Context& ctx, const LoDTensor& dy,
                                                        const LoDTensor& x, Arithmetic operation,
                                                        const DenseTensor& rows) {
  RequireAlike("dy", dy, x);
  RequireRowEach(x.lod(), x.values().shape(), rows.shape());
  rows.RequireDataType(dy.dtype());
  if (operation == Arithmetic::kAdd || operation == Arithmetic::kSub) {
    const DenseTensor totals = SumTo(ctx, SequencePool(ctx, dy, Pool::kSum).values(), rows.shape());
    return {dy, operation == Arithmetic::kAdd ? totals : Neg(ctx, totals, totals)};
  }
  const LoDTensor dx = ArithmeticKernel<T>(ctx, dy, operation, rows);
  const DenseTensor products = InStretches(
      ctx, x.lod(), WidthOf(x.values()), RowFor::kEachSequence,
      WithRows(x.values().shape(), x.lod().sequence_count()), kDataTypeOf<A>,
      [&](const Stretch& part, Out /*out*/) {
        return SumOfProducts<T>(ctx, part.Rows(dy.values()), part.Rows(x.values()), part.lod());
      });
  const DenseTensor totals = SumTo(ctx, products, rows.shape());
  return {dx, operation == Arithmetic::kMul ? Cast(ctx, totals, rows.dtype())
                                            : Map<T>(ctx, QuotientSlope(), As<A>{totals}, rows)};
}

LODEN_REGISTER_KERNEL("sequence_arithmetic", ArithmeticKernel, FloatTypes, "x", "operation",
                      "rows");
LODEN_REGISTER_KERNEL("sequence_arithmetic_grad", ArithmeticGradKernel, FloatTypes, "dy", "x",
                      "operation", "rows");

}  // namespace
}  // namespace loden

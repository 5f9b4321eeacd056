#include <cmath>
#include <limits>

#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/device/sequence_columns.h"
#include "loden/framework/patterns/for_each.h"
#include "loden/framework/patterns/map.h"
#include "loden/framework/patterns/stretches.h"
#include "loden/kernels/dense/generate.h"
#include "loden/kernels/sequence/embedding.h"
#include "loden/kernels/sequence/pool_divisor.h"
#include "loden/kernels/sequence/rearrange.h"
#include "loden/kernels/sequence/shapes.h"

namespace loden {
namespace {

// A thread a sequence and column.
template <typename T>
struct Share {
  LODEN_HOST_DEVICE void operator()(SegmentRow at, int64_t column) const {
    const int64_t i = at.row * width + column;
    const int64_t length = offsets[at.row + 1] - offsets[at.row];
    Store(shares, i, Load<ComputeType<T>>(dy, i) * sum.Weight(length));
  }

  ScaledSum<ComputeType<T>> sum;
  const int64_t* offsets;
  const T* dy;
  T* shares;
  int64_t width;
};

// Gives each column's gradient to the row at its position, or with none, to the first or last row.
template <typename T, typename Position>
struct GiveToChosen {
  LODEN_HOST_DEVICE void operator()(SegmentRow at, int64_t column) const {
    const int64_t first = offsets[at.row];
    const int64_t end = offsets[at.row + 1];
    if (first == end) return;
    const int64_t i = at.row * width + column;
    const int64_t row = positions != nullptr ? first + static_cast<int64_t>(positions[i])
                        : last               ? end - 1
                                             : first;
    dx[row * width + column] = dy[i];
  }

  const int64_t* offsets;
  const Position* positions;
  bool last;
  const T* dy;
  T* dx;
  int64_t width;
};

// All of a device's passes for the maximum's gradient, or with a `sign` of -1 the minimum's.
struct GiveToExtreme {
  LODEN_HOST_DEVICE void operator()(auto column, auto dx, auto x, auto dy) const {
    const auto signed_x = [=, factor = sign](int64_t i) { return x[i] * factor; };
    const auto best = column.Max(signed_x);
    const int chosen = column.Min([=](int64_t i) {
      return (signed_x(i) == best) | IsNan(x[i]) ? static_cast<int>(i) : INT32_MAX;
    });
    column.ForEach([=, slope = dy[0]](int64_t i) { dx[i] = i == chosen ? slope : 0; });
  }

  float sign;
};

template <typename Position>
struct PositionIfBest {
  template <typename A>
  LODEN_HOST_DEVICE StoreAs<Position> operator()(A x, A best, Position position) const {
    return {(x == best) | IsNan(x) ? position : std::numeric_limits<Position>::infinity()};
  }
};

// The first position of each column's extreme. Positions are floats, to fill vectors as elements
// do.
template <typename T, typename Position, typename A = ComputeType<T>>
DenseTensor FindExtremes(const Context& ctx, const DenseTensor& x, const LoD& lod, Pool mode) {
  const Rows rows(ctx, x);
  const DenseTensor best = mode == Pool::kMax ? ReduceSequences<T>(ctx, MaxOf<A>(), rows, lod)
                                              : ReduceSequences<T>(ctx, MinOf<A>(), rows, lod);
  const DenseTensor candidates = MapSequences<T>(ctx, PositionIfBest<Position>(), lod, x.shape(), x,
                                                 PerSequence<>{best}, RowPosition<Position>());
  return ReduceSequences<Position>(ctx, MinOf<Position>(), Rows(ctx, candidates), lod);
}

template <typename T, typename Position>
DenseTensor Route(const Context& ctx, const DenseTensor& dy, const LoD& lod,
                  const DenseTensor* positions, bool last, Out out) {
  const DenseTensor dx = Full(ctx, WithRows(dy.shape(), lod.row_count()), 0, dy.dtype(), out);
  const int64_t count = lod.sequence_count();
  Launch launch(ctx);
  ForEachInSegments(
      launch, {nullptr, 1, count}, count, WidthOf(dy),
      GiveToChosen<T, Position>{launch.Read(lod.offsets()),
                                positions == nullptr ? nullptr : launch.Read<Position>(*positions),
                                last, launch.Read<T>(dy), launch.Write<T>(dx), WidthOf(dy)});
  return dx;
}

// `rows_of` gives what was pooled.
template <typename T, typename A = ComputeType<T>>
DenseTensor PoolGrad(const Context& ctx, const DenseTensor& any_dy, const LoD& lod,
                     const Shape& rows, Pool mode,
                     FunctionRef<DenseTensor(const Stretch&)> rows_of) {
  RequireRows(lod, rows);
  RequireShape("dy", any_dy, WithRows(rows, lod.sequence_count()));
  const DenseTensor dy = Contiguous(ctx, any_dy);
  if (mode == Pool::kSum) return SequenceExpandAs(ctx, dy, lod).values();
  if (mode == Pool::kMean || mode == Pool::kSqrt) {
    const DenseTensor shares = Empty(ctx, dy.shape(), dy.dtype());
    Launch launch(ctx);
    ForEachInSegments(launch, {nullptr, 1, dy.shape()[0]}, dy.shape()[0], WidthOf(dy),
                      Share<T>{ScaledSum<A>(DivisorOf(mode)), launch.Read(lod.offsets()),
                               launch.Read<T>(dy), launch.Write<T>(shares), WidthOf(dy)});
    return SequenceExpandAs(ctx, shares, lod).values();
  }
  LODEN_REQUIRE(mode <= Pool::kLast, kInvalidArgument, "there is no pooling mode ",
                static_cast<int>(mode));
  if (mode < Pool::kFirst && device::SuitsColumns(ctx, lod, WidthOf(dy))) {
    return device::MapColumns<T>(ctx, GiveToExtreme{mode == Pool::kMax ? 1.0F : -1.0F}, lod,
                                 rows_of(Stretch(lod, 0, 0)), PerSequence<>{dy});
  }
  return InStretches(
      ctx, lod, WidthOf(dy), RowFor::kEachRow, rows, dy.dtype(), [&](const Stretch& part, Out out) {
        const DenseTensor slopes = part.Sequences(dy);
        if (mode == Pool::kFirst || mode == Pool::kLast)
          return Route<T, A>(ctx, slopes, part.lod(), nullptr, mode == Pool::kLast, out);
        const auto route = [&](auto exact) {
          const DenseTensor positions =
              FindExtremes<T, decltype(exact)>(ctx, rows_of(part), part.lod(), mode);
          return Route<T, decltype(exact)>(ctx, slopes, part.lod(), &positions, false, out);
        };
        return part.lod().max_length() <= 1 << 24 ? route(A()) : route(double());
      });
}

template <typename T>
LoDTensor SequencePoolGradKernel(const Context& ctx, const DenseTensor& dy, const LoDTensor& x,
                                 Pool mode) {
  x.values().RequireDataType(dy.dtype());
  return {PoolGrad<T>(ctx, dy, x.lod(), x.values().shape(), mode,
                      [&](const Stretch& part) { return part.Rows(x.values()); }),
          x.lod()};
}

template <typename T>
SelectedRows PooledEmbeddingGradKernel(const Context& ctx, const DenseTensor& dy,
                                       const DenseTensor& table, const LoDTensor& ids, Pool mode,
                                       std::optional<int64_t> padding_id) {
  table.RequireDataType(dy.dtype());
  const DenseTensor rows =
      PoolGrad<T>(ctx, dy, ids.lod(), ShapeOfLookUp(table, ids), mode, [&](const Stretch& part) {
        return Embedding(ctx, table, part.Rows(ids.values()), padding_id);
      });
  return EmbeddingGrad(ctx, rows, ids.values(), table.shape()[0], padding_id);
}

LODEN_REGISTER_KERNEL("sequence_pool_grad", SequencePoolGradKernel, FloatTypes, "dy", "x", "mode");
LODEN_REGISTER_KERNEL("pooled_embedding_grad", PooledEmbeddingGradKernel, FloatTypes, "dy", "table",
                      "ids", "mode", "padding_id");

}  // namespace
}  // namespace loden

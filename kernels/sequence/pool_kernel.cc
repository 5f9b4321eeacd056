#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/gather_rows.h"
#include "loden/kernels/dense/stock_reducers.h"
#include "loden/kernels/sequence/pool.h"
#include "loden/kernels/sequence/pool_divisor.h"
#include "loden/kernels/sequence/shapes.h"

namespace loden {
namespace {

struct PickEnd {
  LODEN_HOST_DEVICE int64_t operator()(int64_t sequence) const {
    return offsets[sequence] == offsets[sequence + 1] ? -1 : offsets[sequence + last] - last;
  }

  const int64_t* offsets;
  int64_t last;  // 0 or 1.
};

template <typename T>
DenseTensor PoolRows(const Context& ctx, const Rows& rows, const LoD& lod, Pool mode,
                     double pad_value) {
  using A = ComputeType<T>;
  RequireRows(lod, {rows.count()});
  const auto pad = Convert<A>(pad_value);
  if (mode == Pool::kFirst || mode == Pool::kLast) {
    LODEN_REQUIRE(std::is_floating_point_v<A> || static_cast<double>(pad) == pad_value,
                  kInvalidArgument, kDataTypeOf<T>, " cannot hold the pad value ", pad_value);
    Launch launch(ctx);
    const PickEnd pick{launch.Read(lod.offsets()), mode == Pool::kLast ? 1 : 0};
    return GatherRows<T>(launch, rows, lod.sequence_count(), pick, Convert<T>(pad));
  }
  LODEN_REQUIRE(mode < Pool::kFirst, kInvalidArgument, "there is no pooling mode ",
                static_cast<int>(mode));
  if constexpr (std::is_integral_v<T>) {
    Throw(ErrorCode::kInvalidArgument, "only the first or last rows of ", kDataTypeOf<T>,
          " can be pooled");
  } else {
    if (mode == Pool::kMax) return ReduceSequences<T>(ctx, MaxOf<A>{{pad}}, rows, lod);
    if (mode == Pool::kMin) return ReduceSequences<T>(ctx, MinOf<A>{{pad}}, rows, lod);
    return ReduceSequences<T>(ctx, ScaledSum<A>(DivisorOf(mode), pad), rows, lod);
  }
}

template <typename T>
LoDTensor SequencePoolKernel(const Context& ctx, const LoDTensor& x, Pool mode, double pad_value) {
  return {PoolRows<T>(ctx, Rows(ctx, x.values()), x.lod(), mode, pad_value),
          x.lod().WithoutLastLevel()};
}

template <typename T>
LoDTensor PooledEmbeddingKernel(const Context& ctx, const DenseTensor& table, const LoDTensor& ids,
                                Pool mode, double pad_value, std::optional<int64_t> padding_id) {
  RequireOneIdEachRow(ids);
  return {PoolRows<T>(ctx, Rows(ctx, table, ids.values(), padding_id), ids.lod(), mode, pad_value),
          ids.lod().WithoutLastLevel()};
}

LODEN_REGISTER_KERNEL("sequence_pool", SequencePoolKernel, NumberTypes, "x", "mode",
                      Parameter("pad_value", 0.0));
LODEN_REGISTER_KERNEL("pooled_embedding", PooledEmbeddingKernel, FloatTypes, "table", "ids", "mode",
                      Parameter("pad_value", 0.0), "padding_id");

}  // namespace
}  // namespace loden

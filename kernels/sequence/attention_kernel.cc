#include <cmath>
#include <limits>
#include <optional>

#include "loden/framework/kernel.h"
#include "loden/kernels/sequence/attention_plan.h"

#ifdef __CUDACC__
#include "loden/kernels/sequence/cuda_attention.h"
#endif

namespace loden {
namespace {

using internal::AttentionPlan;

// A thread for each head of each row. It takes keys a block at a time, and scales what it has
// summed so far whenever the greatest score grows.
template <typename T>
struct AttendThread {
  using A = ComputeType<T>;
  static constexpr int kBlock = 16;
  static constexpr int64_t kColumns = 64;

  LODEN_HOST_DEVICE void operator()(int64_t thread) const {
    for (int64_t column = 0; column < plan.value_width; column += kColumns) {
      Attend(thread / plan.heads, thread % plan.heads, column,
             Min(+kColumns, plan.value_width - column));
    }
  }

  LODEN_HOST_DEVICE void Attend(int64_t row, int64_t head, int64_t first_column,
                                int64_t columns) const {
    double sums[kColumns] = {};
    const internal::RowRange keys = plan.KeysOf(row, plan.SequenceOf(row));
    A peak = std::numeric_limits<A>::lowest();
    double total = 0;
    for (int64_t first = keys.first; first < keys.last; first += kBlock) {
      const int64_t count = Min<int64_t>(kBlock, keys.last - first);
      const A old_peak = peak;
      A weights[kBlock];
      for (int i = 0; i < count; ++i) {
        weights[i] = Score(plan.query[head].At(row, 0), plan.key[head].At(first + i, 0));
        peak = Max(peak, weights[i]);
      }
      const A shrink = Exp(old_peak - peak);
      total *= shrink;
      for (int i = 0; i < count; ++i) total += weights[i] = Exp(weights[i] - peak);
      for (int64_t column = 0; column < columns; ++column) {
        A block = 0;
        for (int i = 0; i < count; ++i)
          block += weights[i] * Load<A>(plan.value[head].At(first + i, first_column), column);
        sums[column] = sums[column] * shrink + block;
      }
    }
    for (int64_t column = 0; column < columns; ++column)
      Store(plan.out[head].At(row, first_column), column, sums[column] / total);
  }

  LODEN_HOST_DEVICE A Score(const T* query, const T* key) const {
    A dot = 0;
    for (int64_t i = 0; i < plan.width; ++i) dot += Load<A>(query, i) * Load<A>(key, i);
    return dot * plan.scale;
  }

  AttentionPlan<T> plan;
};

void CheckArguments(const LoDTensor& query, const LoDTensor& key, const LoDTensor& value) {
  const Shape& shape = query.values().shape();
  const Shape& values = value.values().shape();
  LODEN_REQUIRE(shape.rank() == 3 && shape[2] > 0 && key.values().shape() == shape &&
                    values.rank() == 3 && values[0] == shape[0] && values[1] == shape[1],
                kInvalidArgument, "query ", shape, ", key ", key.values().shape(), " and value ",
                values, " must be [rows, heads, width] with a width above zero, and alike except ",
                "for the width of the value");
  RequireSequences(query.lod(), "the query");
  for (const LoDTensor* other : {&key, &value}) {
    LODEN_REQUIRE(other->lod() == query.lod(), kInvalidArgument, other == &key ? "key" : "value",
                  " has the LoD ", other->lod(), ", not ", query.lod());
    other->values().RequireDataType(query.dtype());
  }
}

DenseTensor WithContiguousWidth(const Context& ctx, const LoDTensor& tensor) {
  const DenseTensor& values = tensor.values();
  return values.strides()[2] == 1 ? values : Contiguous(ctx, values);
}

template <typename T>
internal::Heads<T> HeadsOf(T* data, const DenseTensor& tensor) {
  return {data, tensor.strides()[0], tensor.strides()[1]};
}

template <typename T>
LoDTensor AttentionKernel(const Context& ctx, const LoDTensor& query, const LoDTensor& key,
                          const LoDTensor& value, bool causal, std::optional<double> scale) {
  CheckArguments(query, key, value);
  const int64_t width = query.values().extent(2);
  const auto factor = static_cast<ComputeType<T>>(scale.value_or(1 / std::sqrt(width)));
  LODEN_REQUIRE(std::isfinite(factor), kInvalidArgument, "the scale is not finite: ", *scale);
  const DenseTensor q = WithContiguousWidth(ctx, query);
  const DenseTensor k = WithContiguousWidth(ctx, key);
  const DenseTensor v = WithContiguousWidth(ctx, value);
  const LoD& lod = query.lod();
  LoDTensor result(Empty(ctx, v.shape(), v.dtype()), lod);
  Launch launch(ctx);
  const AttentionPlan<T> plan{
      .query = HeadsOf(launch.Read<T>(q), q),
      .key = HeadsOf(launch.Read<T>(k), k),
      .value = HeadsOf(launch.Read<T>(v), v),
      .out = HeadsOf(launch.Write<T>(result.values()), result.values()),
      .sequences = {launch.Read(lod.offsets()), lod.sequence_count(), lod.max_length()},
      .rows = v.extent(0),
      .heads = v.extent(1),
      .width = width,
      .value_width = v.extent(2),
      .scale = factor,
      .causal = causal};
  if (v.numel() == 0) return result;
#ifdef __CUDACC__
  if constexpr (!std::is_same_v<T, double>) {
    if (std::max(plan.width, plan.value_width) <= internal::kWidestOnTensorCores) {
      internal::AttendOnTensorCores(launch, plan, AttendThread<T>{plan});
      return result;
    }
  }
#else
  if (ctx.place().is_cpu()) {
    internal::AttendOnCpu(ctx, plan);
    return result;
  }
#endif
  device::RunThreads(launch, plan.rows * plan.heads, AttendThread<T>{plan});
  return result;
}

LODEN_REGISTER_KERNEL("sequence_attention", AttentionKernel, FloatTypes, "query", "key", "value",
                      Parameter("causal", false), "scale");

}  // namespace
}  // namespace loden

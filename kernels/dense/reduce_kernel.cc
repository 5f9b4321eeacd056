#include <algorithm>
#include <limits>
#include <type_traits>

#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/map_rows.h"
#include "loden/framework/patterns/scan.h"
#include "loden/kernels/dense/stock_reducers.h"

namespace loden {
namespace {

using OptionalAxes = std::optional<Dims>;

// Narrow integers are widened first, so that each reduction has few loops.
template <typename T>
using Wide = std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, uint64_t>, int64_t, T>;

// Runs `sum(int64 elements)`. Unsigned sums wrap to the same bits.
template <typename T, typename Sum>
DenseTensor SumIntegers(const Context& ctx, const DenseTensor& x, Out out, const Sum& sum) {
  const DenseTensor sums = sum(Cast(ctx, x, kDataTypeOf<Wide<T>>).Reinterpret(DataType::kInt64));
  constexpr bool kUnsigned = std::is_unsigned_v<T> && !std::is_same_v<T, bool>;
  return out.Deliver(ctx, kUnsigned ? sums.Reinterpret(DataType::kUInt64) : sums);
}

template <typename T>
DenseTensor SumKernel(const Context& ctx, const DenseTensor& x, const OptionalAxes& axes,
                      bool keep_dims, Out out) {
  if constexpr (std::is_same_v<T, bool>) {
    // Counting is common, and a wide copy would be eight times the mask's size.
    return out.Deliver(
        ctx, Reduce<uint8_t, int64_t>(ctx, SumOf<int64_t>(), x.Reinterpret(DataType::kUInt8), axes,
                                      keep_dims));
  } else if constexpr (std::is_integral_v<T>) {
    return SumIntegers<T>(ctx, x, out, [&](const DenseTensor& wide) {
      return Reduce<int64_t>(ctx, SumOf<int64_t>(), wide, axes, keep_dims);
    });
  } else {
    return out.Deliver(ctx, Reduce<T>(ctx, ScaledSum<ComputeType<T>>(), x, axes, keep_dims));
  }
}

template <typename T, typename A = ComputeType<T>>
DenseTensor MeanKernel(const Context& ctx, const DenseTensor& x, const OptionalAxes& axes,
                       bool keep_dims, Out out) {
  const ScaledSum<A> mean(Divisor::kCount, std::numeric_limits<A>::quiet_NaN());
  return out.Deliver(ctx, Reduce<T>(ctx, mean, x, axes, keep_dims));
}

template <typename T>
DenseTensor CumSumKernel(const Context& ctx, const DenseTensor& x, int64_t axis, Out out) {
  if constexpr (std::is_integral_v<T>) {
    return SumIntegers<T>(ctx, x, out, [&](const DenseTensor& wide) {
      return Scan<int64_t>(ctx, SumOf<int64_t>(), wide, axis);
    });
  } else {
    return Scan<T>(ctx, SumOf<ComputeType<T>>(), x, axis, out);
  }
}

void RequireElements(const DenseTensor& x, const OptionalAxes& axes) {
  if (x.numel() > 0) return;
  LODEN_REQUIRE(
      axes && std::ranges::none_of(*axes, [&](int64_t axis) { return x.extent(axis) == 0; }),
      kInvalidArgument, "shape ", x.shape(), " has no elements to choose from");
}

template <bool kLargest>
struct FindExtreme : AcrossRows {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, auto position) const {
    const auto element = [=](int64_t j) { return x[j]; };
    const auto best = kLargest ? row.Max(element) : row.Min(element);
    position = row.Min([=](int64_t j) {
      return Each(
          [=](auto value, auto goal) { return (value == goal) | IsNan(value) ? j : INT64_MAX; },
          x[j], best);
    });
  }
};

template <bool kLargest>
struct Extreme {
  template <typename T, typename A = ComputeType<Wide<T>>>
  static DenseTensor Value(const Context& ctx, const DenseTensor& x, const OptionalAxes& axes,
                           bool keep_dims, Out out) {
    RequireElements(x, axes);
    const std::conditional_t<kLargest, MaxOf<A>, MinOf<A>> reducer;
    if constexpr (std::is_same_v<T, Wide<T>>) {
      return out.Deliver(ctx, Reduce<T>(ctx, reducer, x, axes, keep_dims));
    } else {
      const DenseTensor wide =
          Value<Wide<T>>(ctx, Cast(ctx, x, kDataTypeOf<Wide<T>>), axes, keep_dims, {});
      return out.Deliver(ctx, Cast(ctx, wide, x.dtype()));
    }
  }

  template <typename T>
  static DenseTensor Position(const Context& ctx, const DenseTensor& x, int64_t axis,
                              bool keep_dims, Out out) {
    RequireElements(x, Dims{axis});
    const DenseTensor positions =
        MapRowsAlong<Wide<T>>(ctx, axis, FindExtreme<kLargest>(),
                              Cast(ctx, x, kDataTypeOf<Wide<T>>), OutPerRow<int64_t>());
    return out.Deliver(ctx, keep_dims ? positions.Unsqueeze(axis) : positions);
  }
};

Parameter KeepDims() { return {"keep_dims", false}; }
Parameter LastAxis() { return {"axis", -1}; }

LODEN_REGISTER_KERNEL("sum", SumKernel, RealTypes, "x", "axes", KeepDims(), "out");
LODEN_REGISTER_KERNEL("mean", MeanKernel, FloatTypes, "x", "axes", KeepDims(), "out");
LODEN_REGISTER_KERNEL("cumsum", CumSumKernel, RealTypes, "x", LastAxis(), "out");
LODEN_REGISTER_KERNEL("max", Extreme<true>::Value, RealTypes, "x", "axes", KeepDims(), "out");
LODEN_REGISTER_KERNEL("min", Extreme<false>::Value, RealTypes, "x", "axes", KeepDims(), "out");
LODEN_REGISTER_KERNEL("argmax", Extreme<true>::Position, RealTypes, "x", LastAxis(), KeepDims(),
                      "out");
LODEN_REGISTER_KERNEL("argmin", Extreme<false>::Position, RealTypes, "x", LastAxis(), KeepDims(),
                      "out");

}  // namespace
}  // namespace loden

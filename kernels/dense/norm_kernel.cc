#include <optional>
#include <tuple>

#include "loden/framework/math.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/map_rows.h"
#include "loden/kernels/dense/generate.h"
#include "loden/kernels/dense/row_wise.h"

namespace loden {
namespace {

template <typename A>
A CheckedEpsilon(double epsilon) {
  LODEN_REQUIRE(epsilon >= 0, kInvalidArgument, "epsilon must not be negative, but is ", epsilon);
  return static_cast<A>(epsilon);
}

// Brings a row to mean 0 and variance 1. Two passes keep its digits when the mean is large.
template <typename Number>
struct Standardizer {
  LODEN_HOST_DEVICE Number operator()(Number x) const { return (x - mean) * scale; }

  Number mean;
  Number scale;
};

template <typename A>
LODEN_HOST_DEVICE auto Standardize(auto row, auto x, A epsilon) {
  const A share = 1 / static_cast<A>(row.size());
  // Measured from one element, the mean of equal ones is exact.
  const auto origin = x[0];
  auto mean = origin + row.Sum([=](int64_t j) { return x[j] - origin; }) * share;
  const auto squares = row.Sum([=](int64_t j) { return (x[j] - mean) * (x[j] - mean); });
  return Standardizer<decltype(mean)>{mean, 1 / Sqrt(squares * share + epsilon)};
}

template <typename A>
struct LayerNormRow : AcrossRows {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, auto weight, auto bias, auto y) const {
    const auto standard = Standardize(row, x, epsilon);
    row.ForEach([=](int64_t j) { y[j] = standard(x[j]) * weight[j] + bias[j]; });
  }

  A epsilon;
};

template <typename A>
struct LayerNormGradRow {
  LODEN_HOST_DEVICE void operator()(auto row, auto dy, auto x, auto weight, auto dx, auto dweight,
                                    auto dbias) const {
    const auto standard = Standardize(row, x, epsilon);
    const A share = 1 / static_cast<A>(row.size());
    const A shift = row.Sum([=](int64_t j) { return dy[j] * weight[j]; }) * share;
    const A stretch =
        row.Sum([=](int64_t j) { return dy[j] * weight[j] * standard(x[j]); }) * share;
    row.ForEach([=](int64_t j) {
      const A slope = dy[j];
      const A z = standard(x[j]);
      dx[j] = (slope * weight[j] - shift - z * stretch) * standard.scale;
      dweight[j] += slope * z;
      dbias[j] += slope;
    });
  }

  A epsilon;
};

struct L2NormalizeRow {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, auto y) const {
    const auto squares = row.Sum([=](int64_t j) { return x[j] * x[j]; });
    const double norm = Max(Sqrt(double{squares}), epsilon);
    if (squares > 1e-20 && norm < 1e18) {
      const auto scale = static_cast<decltype(squares)>(1 / norm);
      return row.ForEach([=](int64_t j) { y[j] = x[j] * scale; });
    }
    // The squares may have left the range of float32.
    const double wide = row.Sum([=](int64_t j) { return double{x[j]} * x[j]; });
    const double scale = 1 / Max(Sqrt(wide), epsilon);
    row.ForEach([=](int64_t j) { y[j] = x[j] * scale; });
  }

  double epsilon;
};

using Tensor = const DenseTensor&;
using OptionalTensor = const std::optional<DenseTensor>&;

DenseTensor RowOr(const Context& ctx, OptionalTensor row, Tensor x, double value) {
  return row ? *row : Full(ctx, {}, value, x.dtype()).BroadcastTo({x.extent(-1)});
}

template <typename T, typename A = ComputeType<T>>
DenseTensor LayerNormKernel(const Context& ctx, Tensor x, OptionalTensor weight,
                            OptionalTensor bias, double epsilon, Out out) {
  return MapRows<T>(ctx, LayerNormRow<A>{{}, CheckedEpsilon<A>(epsilon)}, x,
                    PerColumn{RowOr(ctx, weight, x, 1)}, PerColumn{RowOr(ctx, bias, x, 0)}, out);
}

template <typename T, typename A = ComputeType<T>>
std::tuple<DenseTensor, DenseTensor, DenseTensor> LayerNormGradKernel(const Context& ctx, Tensor dy,
                                                                      Tensor x,
                                                                      OptionalTensor weight,
                                                                      double epsilon, Out dx,
                                                                      Out dweight, Out dbias) {
  return MapRows<T>(ctx, LayerNormGradRow<A>{CheckedEpsilon<A>(epsilon)}, dy, x,
                    PerColumn{RowOr(ctx, weight, x, 1)}, dx, ColumnSums<>{dweight},
                    ColumnSums<>{dbias});
}

template <typename T>
DenseTensor L2NormalizeKernel(const Context& ctx, Tensor x, double epsilon, Out out) {
  return MapRows<T>(ctx, L2NormalizeRow{CheckedEpsilon<double>(epsilon)}, x, out);
}

LODEN_REGISTER_KERNEL("layer_norm", LayerNormKernel, FloatTypes, RowWise("x"), "weight", "bias",
                      Parameter("epsilon", kDefaultLayerNormEpsilon), "out");
LODEN_REGISTER_KERNEL("layer_norm_grad", LayerNormGradKernel, FloatTypes, RowWise("dy"),
                      RowWise("x"), "weight", Parameter("epsilon", kDefaultLayerNormEpsilon), "dx",
                      "dweight", "dbias");
LODEN_REGISTER_KERNEL("l2_normalize", L2NormalizeKernel, FloatTypes, RowWise("x"),
                      Parameter("epsilon", kDefaultNormEpsilon), "out");

}  // namespace
}  // namespace loden

#include "loden/framework/kernel.h"

namespace acme {

using loden::Context, loden::DenseTensor, loden::Out;

// `dx` is also the residual's gradient.
template <typename A>
struct RmsNormGrad {
  LODEN_HOST_DEVICE void operator()(auto row, auto dy, auto dsum, auto sum, auto weight, auto dx,
                                    auto dweight) const {
    const A share = 1 / static_cast<A>(row.size());
    const A squares = row.Sum([=](int64_t j) { return sum[j] * sum[j]; });
    const A scale = 1 / loden::Sqrt(squares * share + epsilon);
    const A along = row.Sum([=](int64_t j) { return dy[j] * weight[j] * sum[j]; });
    const A pull = along * share * scale * scale;
    row.ForEach([=](int64_t j) {
      dx[j] = dsum[j] + (dy[j] * weight[j] - sum[j] * pull) * scale;
      dweight[j] += dy[j] * sum[j] * scale;
    });
  }

  A epsilon;
};

template <typename T, typename A = loden::ComputeType<T>>
std::tuple<DenseTensor, DenseTensor> RmsNormGradKernel(const Context& ctx, const DenseTensor& dy,
                                                       const DenseTensor& dsum,
                                                       const DenseTensor& sum,
                                                       const DenseTensor& weight, double epsilon) {
  return loden::MapRows<T>(ctx, RmsNormGrad<A>{static_cast<A>(epsilon)}, dy, dsum, sum,
                           loden::PerColumn{weight}, Out(), loden::ColumnSums<>());
}

LODEN_REGISTER_KERNEL("acme::rms_norm_grad", RmsNormGradKernel, loden::FloatTypes,
                      loden::RowWise("dy"), loden::RowWise("dsum"), loden::RowWise("sum"), "weight",
                      loden::Parameter("epsilon", 1e-6));

}  // namespace acme

#include "loden/framework/kernel.h"

namespace acme {

using loden::Context, loden::DenseTensor, loden::Out;

// sum = x + residual; y = sum / sqrt(mean(sum^2) + epsilon) * weight.
template <typename A>
struct RmsNorm {
  LODEN_HOST_DEVICE void operator()(auto row, auto x, auto residual, auto weight, auto y,
                                    auto sum) const {
    const A squares = row.Sum([=](int64_t j) {
      const A value = x[j] + residual[j];
      sum[j] = value;
      return value * value;
    });
    const A scale = 1 / loden::Sqrt(squares / static_cast<A>(row.size()) + epsilon);
    row.ForEach([=](int64_t j) { y[j] = (x[j] + residual[j]) * scale * weight[j]; });
  }

  A epsilon;
};

template <typename T, typename A = loden::ComputeType<T>>
std::tuple<DenseTensor, DenseTensor> RmsNormKernel(const Context& ctx, const DenseTensor& x,
                                                   const DenseTensor& residual,
                                                   const DenseTensor& weight, double epsilon) {
  LODEN_REQUIRE(epsilon >= 0, kInvalidArgument, "epsilon must not be negative, but is ", epsilon);
  return loden::MapRows<T>(ctx, RmsNorm<A>{static_cast<A>(epsilon)}, x, residual,
                           loden::PerColumn{weight}, Out(), Out());
}

LODEN_REGISTER_KERNEL("acme::rms_norm", RmsNormKernel, loden::FloatTypes,
                      loden::RowWise("x", /*outputs=*/2), loden::RowWise("residual"), "weight",
                      loden::Parameter("epsilon", 1e-6));

}  // namespace acme

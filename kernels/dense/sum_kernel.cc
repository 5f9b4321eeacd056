#include "loden/framework/kernel.h"

namespace loden {
namespace {

template <typename T>
DenseTensor SumKernel(const Context& ctx, const DenseTensor& x, const std::optional<Dims>& axes,
                      bool keep_dims, Out out) {
  return out.Deliver(ctx, Reduce<T>(ctx, SumOf<ComputeType<T>>(), x, axes, keep_dims));
}

using SumTypes = TypeList<Float16, BFloat16, float, double, int64_t>;
LODEN_REGISTER_KERNEL("sum", SumKernel, SumTypes, "x", "axes", Parameter("keep_dims", false),
                      "out");

}  // namespace
}  // namespace loden

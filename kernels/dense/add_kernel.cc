#include "loden/framework/kernel.h"

namespace loden {
namespace {

template <typename T>
DenseTensor AddKernel(const Context& ctx, const DenseTensor& a, const DenseTensor& b, Out out) {
  return out.Deliver(ctx, Map<T>(ctx, Plus(), a, b));
}

LODEN_REGISTER_KERNEL("add", AddKernel, NumberTypes, ElementWise("a"), ElementWise("b"), "out");

}  // namespace
}  // namespace loden

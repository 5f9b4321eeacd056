#include "loden/framework/kernel.h"

namespace loden {
namespace {

template <typename T>
DenseTensor AddKernel(const Context& ctx, const DenseTensor& a, const DenseTensor& b) {
  return Map<T>(ctx, Plus(), a, b);
}

LODEN_REGISTER_KERNEL("add", AddKernel, NumberTypes, "a", "b");

}  // namespace
}  // namespace loden

// Overrides acme's kernel on one back end. It gives zeros, so that tests can tell which one ran.

#include "loden/framework/creation.h"
#include "loden/framework/operators/registration.h"

namespace {

template <typename T>
loden::DenseTensor Kernel(const loden::Context& ctx, const loden::DenseTensor& x) {
  return loden::Zeros(ctx, x.shape());
}

LODEN_REGISTER_KERNEL(loden::KernelName("acme::step", "sim", /*kernel_priority=*/1), Kernel,
                      loden::TypeList<float>, "x");

}  // namespace

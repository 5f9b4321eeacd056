// Registers one of acme's kernels again, between an operator and a back end of its own.

#include "loden/core/cpu/cpu_backend.h"
#include "loden/framework/operators/registration.h"

namespace {

template <typename T>
loden::DenseTensor Kernel(const loden::Context& /*ctx*/, const loden::DenseTensor& x) {
  return x;
}

LODEN_REGISTER_KERNEL("imitator::own", Kernel, loden::TypeList<float>, "x");
LODEN_REGISTER_KERNEL("acme::step", Kernel, loden::TypeList<float>, "x");
LODEN_REGISTER(loden::BackendRegistry(), "imitation", &loden::MakeCpuBackend);

}  // namespace

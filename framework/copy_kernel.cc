#include "loden/framework/kernel.h"

namespace loden {
namespace {

struct Identity {
  template <typename T>
  LODEN_HOST_DEVICE T operator()(T value) const {
    return value;
  }
};

// Map converts `from` to T as it reads it.
template <typename T>
void CopyKernel(const Context& ctx, DenseTensor& to, const DenseTensor& from) {
  MapInto<T>(ctx, Identity(), to, from);
}

LODEN_REGISTER_KERNEL("copy", CopyKernel, AllTypes, "to", "from");

}  // namespace
}  // namespace loden

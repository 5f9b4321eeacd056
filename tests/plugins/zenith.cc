// An operator whose C++ names and short name are acme.cc's too.

#include "loden/framework/kernel.h"

namespace zenith {

struct Step {
  float operator()(float x) const { return x - 1; }
};

template <typename T>
loden::DenseTensor Kernel(const loden::Context& ctx, const loden::DenseTensor& x) {
  return loden::Map<T>(ctx, Step(), x);
}

LODEN_REGISTER_KERNEL("zenith::step", Kernel, loden::TypeList<float>, "x");

}  // namespace zenith

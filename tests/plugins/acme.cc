// An operator whose C++ names and short name are zenith.cc's too.

#include "loden/framework/kernel.h"

namespace acme {

struct Step {
  float operator()(float x) const { return x + 1; }
};

template <typename T>
loden::DenseTensor Kernel(const loden::Context& ctx, const loden::DenseTensor& x) {
  return loden::Map<T>(ctx, Step(), x);
}

LODEN_REGISTER_KERNEL("acme::step", Kernel, loden::TypeList<float>, "x");

}  // namespace acme

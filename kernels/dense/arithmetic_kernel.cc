#include "loden/kernels/dense/map_kernels.h"

namespace loden {
namespace {

struct NegOf {
  template <typename A>
  LODEN_HOST_DEVICE A operator()(A x) const {
    return Times()(x, static_cast<A>(-1));
  }
};

struct AbsOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Abs(x); }
};

struct SquareOf {
  LODEN_HOST_DEVICE auto operator()(auto x) const { return Times()(x, x); }
};

struct Larger {
  LODEN_HOST_DEVICE auto operator()(auto a, auto b) const { return Max(a, b); }
};

struct Smaller {
  LODEN_HOST_DEVICE auto operator()(auto a, auto b) const { return Min(a, b); }
};

LODEN_REGISTER_UNARY("neg", NegOf, NumberTypes);
LODEN_REGISTER_UNARY("abs", AbsOf, NumberTypes);
LODEN_REGISTER_UNARY("square", SquareOf, NumberTypes);
LODEN_REGISTER_BINARY("add", Plus, NumberTypes, "a", "b");
LODEN_REGISTER_BINARY("sub", Minus, NumberTypes, "a", "b");
LODEN_REGISTER_BINARY("mul", Times, NumberTypes, "a", "b");
LODEN_REGISTER_BINARY("div", Over, FloatTypes, "a", "b");
LODEN_REGISTER_BINARY("maximum", Larger, NumberTypes, "a", "b");
LODEN_REGISTER_BINARY("minimum", Smaller, NumberTypes, "a", "b");

}  // namespace
}  // namespace loden

#include "loden/kernels/dense/map_kernels.h"

namespace loden {
namespace {

struct IsEqual {
  LODEN_HOST_DEVICE auto operator()(auto a, auto b) const { return a == b; }
};

struct IsNotEqual {
  LODEN_HOST_DEVICE auto operator()(auto a, auto b) const { return a != b; }
};

struct IsLess {
  LODEN_HOST_DEVICE auto operator()(auto a, auto b) const { return a < b; }
};

struct IsLessEqual {
  LODEN_HOST_DEVICE auto operator()(auto a, auto b) const { return a <= b; }
};

// Shares the loops of the mirrored comparison.
template <typename Functor>
struct Swapped {
  template <typename T>
  static DenseTensor Kernel(const Context& ctx, const DenseTensor& a, const DenseTensor& b,
                            Out out) {
    return MapInto<T>(ctx, Functor(), {out}, b, a);
  }
};

LODEN_REGISTER_BINARY("equal", IsEqual, RealTypes, "a", "b");
LODEN_REGISTER_BINARY("not_equal", IsNotEqual, RealTypes, "a", "b");
LODEN_REGISTER_BINARY("less", IsLess, RealTypes, "a", "b");
LODEN_REGISTER_BINARY("less_equal", IsLessEqual, RealTypes, "a", "b");
LODEN_REGISTER_KERNEL("greater", Swapped<IsLess>::Kernel, RealTypes, ElementWise("a"),
                      ElementWise("b"), "out");
LODEN_REGISTER_KERNEL("greater_equal", Swapped<IsLessEqual>::Kernel, RealTypes, ElementWise("a"),
                      ElementWise("b"), "out");

struct Not {
  LODEN_HOST_DEVICE bool operator()(bool x) const { return !x; }
};
struct And {
  LODEN_HOST_DEVICE bool operator()(bool a, bool b) const { return a && b; }
};
struct Or {
  LODEN_HOST_DEVICE bool operator()(bool a, bool b) const { return a || b; }
};

LODEN_REGISTER_UNARY("logical_not", Not, TypeList<bool>);
LODEN_REGISTER_BINARY("logical_and", And, TypeList<bool>, "a", "b");
LODEN_REGISTER_BINARY("logical_or", Or, TypeList<bool>, "a", "b");

struct Select {
  template <typename A>
  LODEN_HOST_DEVICE A operator()(bool condition, A a, A b) const {
    return condition ? a : b;
  }
};

// The condition picks the kernel, so this one picks by the values' dtype.
template <typename Condition>
DenseTensor WhereKernel(const Context& ctx, const DenseTensor& condition, const DenseTensor& a,
                        const DenseTensor& b, Out out) {
  return VisitDataType(a.dtype(), [&](auto tag) {
    return MapInto<typename decltype(tag)::Type>(ctx, Select(), {out}, As<Condition>{condition}, a,
                                                 b);
  });
}
LODEN_REGISTER_KERNEL("where", WhereKernel, TypeList<bool>, ElementWise("condition"),
                      ElementWise("a"), ElementWise("b"), "out");

}  // namespace
}  // namespace loden

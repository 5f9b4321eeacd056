#pragma once

// Registers the kernel of an operator that is one functor.

#include "loden/framework/math.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/patterns/map.h"

#define LODEN_REGISTER_UNARY(name, Functor, types) \
  LODEN_REGISTER_KERNEL(name, MapKernels<Functor>::Unary, types, ElementWise("x"), "out")

#define LODEN_REGISTER_BINARY(name, Functor, types, first, second)                    \
  LODEN_REGISTER_KERNEL(name, MapKernels<Functor>::Binary, types, ElementWise(first), \
                        ElementWise(second), "out")

namespace loden::inline LODEN_BUILD_KIND {

template <typename Functor>
struct MapKernels {
  template <typename T>
  static DenseTensor Unary(const Context& ctx, const DenseTensor& x, Out out) {
    return MapInto<T>(ctx, Functor(), {out}, x);
  }

  template <typename T>
  static DenseTensor Binary(const Context& ctx, const DenseTensor& a, const DenseTensor& b,
                            Out out) {
    return MapInto<T>(ctx, Functor(), {out}, a, b);
  }
};

}  // namespace loden::inline LODEN_BUILD_KIND

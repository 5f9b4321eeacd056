#pragma once

// The functions whose arguments need a reduction with branches. On the host they come from glibc's
// libmvec, which has a version for each vector width. Each is within 4 ulp.

#include <cmath>

#include "loden/core/macros.h"
#include "loden/framework/math/approximation.h"

namespace loden {
namespace internal::libm {

#ifdef __CUDACC__
using std::cos, std::pow, std::sin;
#else
// <cmath> tells the compiler of the vector versions only under -ffast-math.
#if defined(__x86_64__) && !defined(__clang__)
#define LODEN_IN_LIBMVEC __attribute__((simd("notinbranch"), const, nothrow))
#else
#define LODEN_IN_LIBMVEC
#endif
// NOLINTBEGIN(readability-identifier-naming): the C library's names.
LODEN_IN_LIBMVEC float sin(float x) __asm__("sinf");
LODEN_IN_LIBMVEC double sin(double x) __asm__("sin");
LODEN_IN_LIBMVEC float cos(float x) __asm__("cosf");
LODEN_IN_LIBMVEC double cos(double x) __asm__("cos");
LODEN_IN_LIBMVEC float pow(float x, float y) __asm__("powf");
LODEN_IN_LIBMVEC double pow(double x, double y) __asm__("pow");
// NOLINTEND(readability-identifier-naming)
#undef LODEN_IN_LIBMVEC
#endif

}  // namespace internal::libm

template <internal::FloatOrDouble T>
LODEN_HOST_DEVICE inline T Sin(T x) {
  return internal::libm::sin(x);
}

template <internal::FloatOrDouble T>
LODEN_HOST_DEVICE inline T Cos(T x) {
  return internal::libm::cos(x);
}

template <internal::FloatOrDouble T>
LODEN_HOST_DEVICE inline T Pow(T base, T exponent) {
  return internal::libm::pow(base, exponent);
}

}  // namespace loden

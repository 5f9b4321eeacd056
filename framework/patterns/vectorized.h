#pragma once

// Compiles one piece of code for each instruction set, and picks among them at run time.

#include <type_traits>

#include "loden/core/cpu/isa.h"
#include "loden/framework/patterns/build_kind.h"

namespace loden {

// The width of an instruction set's vectors.
template <int kBytes>
using VectorBytes = std::integral_constant<int, kBytes>;

namespace internal {

// `flatten` inlines all that `body` calls, so wide instructions stay inside these functions and
// never reach an inline function that the linker shares with baseline code.
template <typename Body>
__attribute__((flatten, noinline)) void RunBaseline(const Body& body) {
  body(VectorBytes<16>{});
}

#ifdef __x86_64__

// Subsets of what HWY_AVX2 and HWY_AVX3 guarantee, which is what SupportedIsa() checks.
#define LODEN_AVX2_FEATURES "avx2,fma,f16c,bmi,bmi2"
#define LODEN_AVX512_FEATURES LODEN_AVX2_FEATURES ",avx512f,avx512vl,avx512dq,avx512bw"

template <typename Body>
__attribute__((flatten, noinline, target(LODEN_AVX2_FEATURES))) void RunAvx2(const Body& body) {
  body(VectorBytes<32>{});
}

template <typename Body>
#ifdef __clang__
__attribute__((flatten, noinline, target(LODEN_AVX512_FEATURES), min_vector_width(512)))
#else
__attribute__((flatten, noinline, target(LODEN_AVX512_FEATURES ",prefer-vector-width=512")))
#endif
void RunAvx512(const Body& body) {
  body(VectorBytes<64>{});
}

#undef LODEN_AVX2_FEATURES
#undef LODEN_AVX512_FEATURES

#endif  // __x86_64__

}  // namespace internal

// Calls `body(VectorBytes<N>{})`, compiled for ActiveIsa(), whose vectors are N bytes wide.
// Its `#pragma omp simd` loops vectorise under KERNEL_COPTS if all that they call is inline and
// branch-free, as framework/math.h is. What `body` hands to another thread, or calls through a
// pointer, is baseline code: so call this inside a parallel loop, not around one.
template <typename Body>
void RunVectorized(const Body& body) {
#ifdef __x86_64__
  const Isa isa = ActiveIsa();
  if (isa == Isa::kAvx512) return internal::RunAvx512(body);
  if (isa == Isa::kAvx2) return internal::RunAvx2(body);
#endif
  internal::RunBaseline(body);
}

}  // namespace loden

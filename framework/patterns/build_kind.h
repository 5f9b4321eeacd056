#pragma once

// A pattern has two formulations: one for the CPU, and one as per-thread code that both `sim` and
// CUDA run. nvcc compiles only the second. Patterns live in an inline namespace of that name, so
// that the two builds of one template never stand in for each other.
#ifdef __CUDACC__
#define LODEN_BUILD_KIND cuda_build
#else
#define LODEN_BUILD_KIND host_build
#endif

// Before a loop whose iterations touch different elements, even if its pointers may be equal.
#ifdef __CUDACC__
#define LODEN_INDEPENDENT_ITERATIONS
#else
#define LODEN_INDEPENDENT_ITERATIONS _Pragma("omp simd")
#endif

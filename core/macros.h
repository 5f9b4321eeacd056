#pragma once

// Marks a function that kernels call on any back end.
#ifdef __CUDACC__
#define LODEN_HOST_DEVICE __host__ __device__
#else
#define LODEN_HOST_DEVICE
#endif

// Before a loop of few, fixed steps over arrays that a GPU should keep in registers.
#ifdef __CUDA_ARCH__
#define LODEN_UNROLL _Pragma("unroll")
#else
#define LODEN_UNROLL
#endif

#define LODEN_CONCAT_EXPANDED(a, b) a##b
#define LODEN_CONCAT(a, b) LODEN_CONCAT_EXPANDED(a, b)

#pragma once

// Marks a function that kernels call on any back end.
#ifdef __CUDACC__
#define LODEN_HOST_DEVICE __host__ __device__
#else
#define LODEN_HOST_DEVICE
#endif

#define LODEN_CONCAT_EXPANDED(a, b) a##b
#define LODEN_CONCAT(a, b) LODEN_CONCAT_EXPANDED(a, b)

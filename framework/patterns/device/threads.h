#pragma once

// Runs per-thread code: as a GPU's threads, or as a loop on `sim`'s stream. There the loop goes
// backwards, so that a body which depends on the order of its threads goes wrong too.

#include <algorithm>
#include <cstdint>

#include "loden/core/arithmetic.h"
#include "loden/framework/patterns/build_kind.h"
#include "loden/framework/patterns/cuda/launch.h"
#include "loden/framework/patterns/launch.h"

namespace loden::device {

// About as many threads as a large GPU runs at once. It is fixed, so that results depend on shapes
// alone.
inline constexpr int64_t kBusyThreads = 1 << 18;

inline namespace LODEN_BUILD_KIND {

inline constexpr int kBlockThreads = 256;

#ifdef __CUDACC__
__device__ inline int64_t ThreadNumber() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

inline unsigned BlocksFor(int64_t threads, int block) {
  const int64_t blocks = CeilDiv<int64_t>(threads, block);
  LODEN_REQUIRE(blocks <= INT32_MAX, kOutOfRange, threads, " threads are too many for one launch");
  return static_cast<unsigned>(blocks);
}

template <typename Body>
__global__ void EachThread(int64_t count, const __grid_constant__ Body body) {
  const int64_t i = ThreadNumber();
  if (i < count) body(i);
}
#endif

// Queues `body(i)` for each i in [0, count).
template <typename Body>
void RunThreads(const Launch& launch, int64_t count, const Body& body) {
  if (count == 0) return;
  launch.Announce();
#ifdef __CUDACC__
  cuda::LaunchKernel(launch, EachThread<Body>, BlocksFor(count, kBlockThreads), kBlockThreads,
                     count, body);
#else
  // `cold` keeps the compiler from spending minutes on code that only tests run.
  launch.context().stream().Enqueue([count, body] [[gnu::cold, gnu::flatten]] () {
    for (int64_t i = count - 1; i >= 0; --i) body(i);
  });
#endif
}

// A warp takes `steps` consecutive runs of 32 indices.
template <typename Body>
struct WalkThread {
  LODEN_HOST_DEVICE void operator()(int64_t thread) const {
    typename Body::Cursor cursor;
    int64_t i = (thread & -32) * steps + (thread & 31);
    for (int step = 0; step < steps && i < count; ++step, i += 32) body(i, cursor);
  }

  Body body;
  int64_t count;
  int steps;
};

// Queues `body(i, cursor)` for each i in [0, count). A thread takes some nearby indices in
// ascending order with one Body::Cursor, so that it searches from afar only once.
template <typename Body>
void RunWalks(const Launch& launch, int64_t count, const Body& body) {
#ifdef __CUDACC__
  const auto steps = static_cast<int>(std::clamp<int64_t>(count / (2 * kBusyThreads), 1, 16));
#else
  const int steps = 4;  // So that small tests walk too.
#endif
  RunThreads(launch, CeilDiv<int64_t>(count, 32 * steps) * 32,
             WalkThread<Body>{body, count, steps});
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device

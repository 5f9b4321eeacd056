#pragma once

// Jobs that a team of threads shares. A team is some columns of threads, each some lanes deep.
// Every lane totals a part of its column's work, and those totals are combined in a fixed order.
//
//   Job Begin(job)                          with `explicit operator bool`: false if it is idle
//   Totals Total(job, column, lane)
//   Totals Combine(a, b)
//   void Finish(job, column, totals)

#include <cstdint>
#include <vector>

#include "loden/framework/patterns/device/threads.h"

#ifdef __CUDACC__
#include "loden/framework/patterns/cuda/warp.h"
#endif

namespace loden::device {

// Both are powers of two. There are at most 32 columns, and kBlockThreads threads.
struct TeamShape {
  LODEN_HOST_DEVICE int threads() const { return columns * lanes; }

  int columns;
  int lanes;
};

inline namespace LODEN_BUILD_KIND {

#ifdef __CUDACC__
template <typename Body>
__global__ void EachTeam(int64_t count, TeamShape team, const __grid_constant__ Body body) {
  const int64_t number = ThreadNumber() >> (__ffs(team.threads()) - 1);
  if (number >= count) return;
  const auto job = body.Begin(number);
  if (!job) return;
  const int column = threadIdx.x & (team.columns - 1);
  const int lane = (threadIdx.x & (team.threads() - 1)) >> (__ffs(team.columns) - 1);
  const auto totals = cuda::CombineInTeam<kBlockThreads>(
      body.Total(job, column, lane), team.columns, team.threads(),
      [&](const auto& a, const auto& b) { return body.Combine(a, b); });
  if (lane == 0) body.Finish(job, column, totals);
}
#endif

template <typename Body>
void RunTeams(const Launch& launch, int64_t count, TeamShape team, const Body& body) {
#ifdef __CUDACC__
  const int block = team.threads() > cuda::kWarp ? team.threads() : 4 * cuda::kWarp;
  cuda::LaunchKernel(launch, EachTeam<Body>, BlocksFor(count * team.threads(), block), block, count,
                     team, body);
#else
  RunThreads(launch, count, [=](int64_t number) {
    const auto job = body.Begin(number);
    if (!job) return;
    std::vector<decltype(body.Total(job, 0, 0))> totals(team.lanes);
    for (int column = 0; column < team.columns; ++column) {
      for (int lane = 0; lane < team.lanes; ++lane) totals[lane] = body.Total(job, column, lane);
      for (int step = 1; step < team.lanes; step *= 2) {
        for (int lane = 0; lane < team.lanes; lane += 2 * step)
          totals[lane] = body.Combine(totals[lane], totals[lane + step]);
      }
      body.Finish(job, column, totals[0]);
    }
  });
#endif
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden::device

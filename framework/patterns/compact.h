#pragma once

#include <cstdint>

#include "loden/framework/patterns/for_each.h"
#include "loden/framework/patterns/map.h"
#include "loden/framework/patterns/reducers.h"
#include "loden/framework/patterns/scan.h"

namespace loden {

// Both have one axis of int64, and count elements in row-major order.
struct Compaction {
  DenseTensor kept;    // The indices of the elements that are kept, ascending.
  DenseTensor counts;  // For each element, how many are kept up to and with it.
};

namespace internal {

struct PlaceKeptThread {
  LODEN_HOST_DEVICE void operator()(int64_t i) const {
    if (Load<bool>(keeps, i)) kept[counts[i] - 1] = i;
  }

  const bool* keeps;
  const int64_t* counts;
  int64_t* kept;
};

}  // namespace internal

inline namespace LODEN_BUILD_KIND {

// Finds the elements for which `keep(inputs...)` holds, with inputs as for Map. The result's size
// depends on the data, so the host waits for it.
template <typename T, typename Keep, typename... Inputs>
Compaction Compact(const Context& ctx, const Keep& keep, const Inputs&... inputs) {
  const DenseTensor keeps = Contiguous(ctx, Map<T>(ctx, keep, inputs...)).Reshape({-1});
  Compaction result{{}, Scan<bool, int64_t>(ctx, SumOf<int64_t>(), keeps, 0)};
  const int64_t total = keeps.numel() == 0 ? 0 : ToVector<int64_t>(result.counts.Select(0, -1))[0];
  result.kept = Empty(ctx, {total}, DataType::kInt64);
  Launch launch(ctx);
  ForEach(launch, keeps.numel(),
          internal::PlaceKeptThread{launch.Read<bool>(keeps), launch.Read<int64_t>(result.counts),
                                    launch.Write<int64_t>(result.kept)});
  return result;
}

}  // namespace LODEN_BUILD_KIND
}  // namespace loden

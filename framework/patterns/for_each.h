#pragma once

#include "loden/framework/patterns/device/threads.h"
#include "loden/framework/patterns/launch.h"

#ifndef __CUDACC__
#include "loden/framework/patterns/cpu/tasks.h"
#include "loden/framework/patterns/vectorized.h"
#endif

namespace loden::inline LODEN_BUILD_KIND {

// The plain index loop: `body(i)` for each i in [0, count), in any order and many at once. `body`
// is copied, and holds pointers that were taken from `launch`.
template <typename Body>
void ForEach(const Launch& launch, int64_t count, const Body& body) {
#ifndef __CUDACC__
  if (launch.context().place().is_cpu()) {
    return cpu::RunRanges(launch.context(), count, 1, [&](int64_t first, int64_t last) {
      RunVectorized([=](auto /*bytes*/) {
#pragma omp simd
        for (int64_t i = first; i < last; ++i) body(i);
      });
    });
  }
#endif
  device::RunThreads(launch, count, body);
}

}  // namespace loden::inline LODEN_BUILD_KIND

#pragma once

#include <algorithm>
#include <cstdint>

#include "loden/core/arithmetic.h"
#include "loden/framework/context.h"

namespace loden::cpu {

// About how many elements make a task worth handing to a thread. RunRanges cuts by this alone,
// never by the number of threads, so results are the same bits with any pool.
inline constexpr int64_t kTaskElements = 16384;

// Sharing a loop costs a microsecond or two, so one of fewer tasks than this stays on one thread.
inline constexpr int64_t kMinTasks = 4;

// Whether `count` items of `item_elements` each are too little work to share.
inline bool IsSmall(int64_t count, int64_t item_elements, int64_t task_elements = kTaskElements) {
  int64_t elements = 0;
  return !__builtin_mul_overflow(count, item_elements, &elements) &&
         elements < kMinTasks * task_elements;
}

// Calls `body(task)` for each task on the Context's threads.
template <typename Body>
void RunTasks(const Context& ctx, int64_t tasks, const Body& body) {
  if (tasks == 1) return body(0);
  if (tasks > 1) ctx.thread_pool().ParallelFor(tasks, body);
}

// Calls `body(first, last)` over [0, count), for items of `item_elements` each.
template <typename Body>
void RunRanges(const Context& ctx, int64_t count, int64_t item_elements, const Body& body) {
  if (IsSmall(count, item_elements)) {
    if (count > 0) body(0, count);
    return;
  }
  const int64_t grain = CeilDiv(kTaskElements, std::max<int64_t>(item_elements, 1));
  RunTasks(ctx, CeilDiv(count, grain),
           [&](int64_t task) { body(task * grain, std::min(count, (task + 1) * grain)); });
}

}  // namespace loden::cpu

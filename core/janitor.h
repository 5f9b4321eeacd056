#pragma once

// Clean-up that cannot happen yet. It runs on one library thread, which exists only while there is
// some to do. What is left when the process exits or forks is dropped. Tasks must not throw.

#include <chrono>
#include <functional>

#include "loden/core/fence.h"

namespace loden {

// Runs `task` once the fence is passed: at once, on this thread, if it is already.
void RunAfter(Fence fence, std::function<void()> task);
void RunAfter(std::chrono::milliseconds delay, std::function<void()> task);

// Waits for the fences given so far, and runs their tasks.
void FinishFencedTasks();

}  // namespace loden

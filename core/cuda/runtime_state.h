#pragma once

// Whether this process may still call CUDA.

#include <atomic>
#include <cstdint>

#include "loden/core/error.h"

namespace loden::cuda {

enum class RuntimeState : uint8_t { kUsable, kForked, kExiting };

// The back end sets it. The dynamic linker makes one variable of it for all plugins.
[[gnu::visibility("default")]] inline constinit std::atomic<RuntimeState> runtime_state =
    RuntimeState::kUsable;

inline void RequireUsableRuntime() {
  const RuntimeState state = runtime_state;
  LODEN_REQUIRE(state != RuntimeState::kForked, kDevice,
                "CUDA cannot be used in a child of fork() whose parent had used it: fork before "
                "the first use, or exec a new program");
  LODEN_REQUIRE(state != RuntimeState::kExiting, kDevice,
                "CUDA cannot be used while the process exits: finish before main returns");
}

}  // namespace loden::cuda

#pragma once

namespace loden::internal {

// Set by the threads that Loden starts. Nobody expects their current device to be restored, and
// restoring CUDA's default one would make a context on it.
[[gnu::visibility("default")]] inline constinit thread_local bool is_library_thread = false;

}  // namespace loden::internal

#pragma once

namespace loden::cuda {

// Throws, and names the flag to build with, unless the plugins have code that the thread's current
// device can run.
void RequireCodeFor(int device);

}  // namespace loden::cuda

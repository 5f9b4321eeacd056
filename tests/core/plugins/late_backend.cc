// A back end from outside the library, which is built on another.

#include "loden/core/backend.h"
#include "loden/core/cpu/cpu_backend.h"

namespace loden::test {
namespace {

std::unique_ptr<Backend> MakeLateBackend() {
  Place::AllOf("meta");  // Not in use yet, so it is made while this one is.
  return MakeCpuBackend();
}

LODEN_REGISTER(BackendRegistry(), "late", &MakeLateBackend);

}  // namespace
}  // namespace loden::test

#include "loden/framework/operators/registration.h"

namespace loden::internal {

void AddKernel(const Registrant& registrant, const KernelName& name,
               std::initializer_list<const char*> backends, DataType dtype, const Kernel& kernel) {
  const auto add = [&](const char* backend) {
    KernelRegistry().Add(registrant, KernelKey(name.name, backend, dtype), kernel, name.priority);
  };
  // A source is built by both compilers, and only one of the builds is for the back end it names.
  if (name.backend == nullptr) {
    std::ranges::for_each(backends, add);
  } else if ((name.backend == std::string_view("cuda")) ==
             (*backends.begin() == std::string_view("cuda"))) {
    add(name.backend);
  }
}

}  // namespace loden::internal

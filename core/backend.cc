#include "loden/core/backend.h"

#include "loden/core/cpu/cpu_backend.h"
#include "loden/core/meta/meta_backend.h"
#include "loden/core/sim/sim_backend.h"

namespace loden {

Registry<BackendFactory>& BackendRegistry() {
  static auto* registry = new Registry<BackendFactory>("back end");
  return *registry;
}

LODEN_REGISTER(BackendRegistry(), "cpu", &MakeCpuBackend);
LODEN_REGISTER(BackendRegistry(), "meta", &MakeMetaBackend);
LODEN_REGISTER(BackendRegistry(), "sim", &sim::MakeSimBackend);

}  // namespace loden

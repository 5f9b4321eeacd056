// Stops between two registrations.

#include "tests/core/plugins/host.h"

namespace loden::test {

LODEN_REGISTER(Numbers(), "slow/1", 1);
LODEN_AT_LOAD(PauseLoading, "slow");
LODEN_REGISTER(Numbers(), "slow/2", 2);

}  // namespace loden::test

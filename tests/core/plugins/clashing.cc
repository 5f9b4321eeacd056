// Registers before and after a clash with the first plugin.

#include "tests/core/plugins/host.h"

namespace loden::test {

LODEN_REGISTER(Numbers(), "clashing/before", 1);
LODEN_REGISTER(Greetings(), "contested", "clashing");
LODEN_REGISTER(Numbers(), "clashing/after", 2);

}  // namespace loden::test

// Outranks the first plugin for one key, and yields for the other.

#include "tests/core/plugins/host.h"

namespace loden::test {

LODEN_REGISTER(Greetings(), "ranked", "preferred", /*priority=*/1);
LODEN_REGISTER(Greetings(), "contested", "fallback", /*priority=*/-1);

}  // namespace loden::test

// Takes the keys that other plugins then want.

#include "tests/core/plugins/host.h"

namespace loden::test {

LODEN_REGISTER(Greetings(), "contested", "first");
LODEN_REGISTER(Greetings(), "ranked", "first");

}  // namespace loden::test

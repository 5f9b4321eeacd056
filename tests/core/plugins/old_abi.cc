// Registers as a library built against older headers would.

#include "tests/core/plugins/host.h"

namespace loden::test {

const bool kRegistered = (Numbers().Add({&kRegistered, kAbiVersion - 1}, "old", 1), true);

}  // namespace loden::test

// For dlopen and dlclose with no help from LoadPlugin.

#include "tests/core/plugins/host.h"

namespace loden::test {

LODEN_REGISTER(Greetings(), "bare", "bare");

}  // namespace loden::test

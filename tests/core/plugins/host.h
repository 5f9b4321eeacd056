#pragma once

#include <string>

#include "loden/core/registry.h"

// What the test program offers its plugins, as an embedder would.

namespace loden::test {

Registry<std::string>& Greetings();
Registry<int>& Numbers();

// Returns when the test has had a look at the half-loaded plugin.
void PauseLoading(const Registrant& registrant, const char* plugin);

}  // namespace loden::test

#pragma once

#include <string>
#include <string_view>

namespace loden {

// Loads a shared library, whose registrations then appear all at once. Throws if it cannot be
// loaded, clashes with an earlier registration or was built for another ABI; none of them appears
// then. Loading one twice changes nothing. Plugins are never unloaded. Thread-safe.
//
// A bare dlopen works too, but can only log a refusal.
void LoadPlugin(const std::string& path);

// Loads every `libloden*_<backend>.so` in the folder of libloden.so.
void LoadPluginsForBackend(std::string_view backend);

}  // namespace loden

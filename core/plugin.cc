#include "loden/core/plugin.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <set>

#include "loden/core/error.h"
#include "loden/core/library.h"
#include "loden/core/registry.h"

namespace loden {

using internal::Library;

void LoadPlugin(const std::string& path) {
  Library::Load load;
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  LODEN_REQUIRE(handle != nullptr, kNotFound, "cannot load the plugin ", path, ": ", dlerror());
  link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  load.Check(Library::Containing(map->l_ld));
}

void LoadPluginsForBackend(std::string_view backend) {
  namespace fs = std::filesystem;
  static constexpr char kInThisLibrary = 0;
  std::error_code unreadable;  // Means that there are no plugins.
  const fs::path self = fs::canonical(Library::Containing(&kInThisLibrary).path(), unreadable);
  const std::string suffix = StrCat('_', backend, ".so");
  std::set<fs::path> plugins;
  for (const auto& file : fs::directory_iterator(self.parent_path(), unreadable)) {
    const std::string name = file.path().filename();
    if (name.starts_with("libloden") && name.ends_with(suffix)) plugins.insert(file.path());
  }
  for (const fs::path& plugin : plugins) LoadPlugin(plugin);
}

}  // namespace loden

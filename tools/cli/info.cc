#include <filesystem>
#include <ostream>
#include <set>

#include "loden/core/backend.h"
#include "loden/core/cpu/isa.h"
#include "loden/core/library.h"
#include "loden/core/plugin.h"
#include "loden/framework/operators/operator.h"
#include "loden/tools/cli/commands.h"

namespace loden::cli {
namespace {

namespace fs = std::filesystem;

// Those beside libloden.so, where back ends are looked for too.
std::set<fs::path> InstalledPlugins() {
  // The names of the dtypes are constants inside it.
  const std::string& core = internal::Library::Containing(NameOf(DataType::kBool).data()).path();
  std::set<fs::path> plugins;
  for (const auto& file : fs::directory_iterator(fs::canonical(core).parent_path())) {
    const std::string name = file.path().filename();
    if (name.starts_with("libloden_") && name.ends_with(".so") && name != "libloden_io.so") {
      plugins.insert(file.path());
    }
  }
  return plugins;
}

// One that this machine cannot load is a fact to report, not a failure.
std::string TryToLoad(const fs::path& plugin) try {
  LoadPlugin(plugin);
  return plugin;
} catch (const Error& error) {
  return StrCat(plugin.string(), " (not loaded: ", error.what(), ')');
}

std::string DevicesOf(const std::string& backend) try {
  const std::vector<Place> places = Place::AllOf(backend);
  return places.empty() ? "no devices" : StrJoin(places);
} catch (const Error& error) {
  return error.what();
}

std::vector<std::string> BackendsWithKernels(const std::string& name) {
  std::vector<std::string> backends = BackendRegistry().Keys();
  std::erase_if(backends, [&](const std::string& backend) {
    return KernelRegistry().Keys(StrCat(name, '/', backend, '/')).empty();
  });
  return backends;
}

}  // namespace

int Info(const Arguments& arguments, const Console& console) {
  std::vector<std::string> plugins;
  for (const fs::path& plugin : InstalledPlugins()) plugins.push_back(TryToLoad(plugin));
  for (const std::string& path : arguments.All("--plugin")) {
    LoadPlugin(plugins.emplace_back(fs::absolute(path)));
  }

  std::ostream& out = console.out;
  out << "instruction set: " << NameOf(ActiveIsa()) << "\nthreads: " << DefaultThreadPool()->size()
      << "\n\nback ends and their devices:\n";
  for (const std::string& backend : BackendRegistry().Keys()) {
    out << "  " << backend << ": " << DevicesOf(backend) << '\n';
  }
  out << "\nplugins:" << (plugins.empty() ? " none\n" : "\n");
  for (const std::string& plugin : plugins) out << "  " << plugin << '\n';
  out << "\noperators:\n";
  for (const std::string& name : Operator::Names()) {
    out << "  " << Operator::Get(name).schema() << "  [" << StrJoin(BackendsWithKernels(name))
        << "]\n";
  }
  return 0;
}

}  // namespace loden::cli

#include "loden/core/library.h"

#include <dlfcn.h>
#include <glog/logging.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "loden/core/fork.h"
#include "loden/core/registry.h"

namespace loden::internal {
namespace {

thread_local Library::Load* current_load = nullptr;

struct Libraries {
  ForkSafeMutex mutex;
  std::map<const void*, Library*> by_base_address;
};

Libraries& KnownLibraries() {
  static auto* libraries = new Libraries;
  return *libraries;
}

}  // namespace

Library::Load::Load() : outer_(std::exchange(current_load, this)) {}

Library::Load::~Load() {
  current_load = outer_;
  for (Library* library : libraries_) {
    State loading = State::kLoading;
    library->state_.compare_exchange_strong(loading, State::kVisible);
  }
  ++registry_epoch;
}

void Library::Load::Check(Library& plugin) {
  libraries_.push_back(&plugin);  // It may have been loaded before, or by another thread.
  const auto culprit = std::ranges::find_if(libraries_, &Library::refused);
  if (culprit == libraries_.end()) return;
  for (Library* library : libraries_) library->Refuse(*(*culprit)->refusal_);
  throw Error(*plugin.refusal_);
}

Library& Library::Containing(const void* address) {
  // The loader takes a lock of its own, so it is called only while ours is free.
  Dl_info info{};
  dladdr(address, &info);
  Library* library = nullptr;
  {
    const std::lock_guard lock(KnownLibraries().mutex);
    Library*& known = KnownLibraries().by_base_address[info.dli_fbase];
    if (known != nullptr) return *known;
    library = known = new Library(info.dli_fname == nullptr ? "the program" : info.dli_fname,
                                  current_load == nullptr ? State::kVisible : State::kLoading);
  }
  if (current_load != nullptr) current_load->libraries_.push_back(library);
  // Registries point into the library from now on, so a dlclose must not unload it.
  if (dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) dlerror();
  return *library;
}

void Library::Refuse(Error reason) {
  const std::lock_guard lock(KnownLibraries().mutex);
  if (refused()) return;
  // Outside LoadPlugin there is no caller to throw to.
  LOG_IF(ERROR, visible()) << reason.what() << "; all its registrations are dropped";
  refusal_ = std::make_unique<Error>(std::move(reason));
  state_ = State::kRefused;
  ++registry_epoch;
}

}  // namespace loden::internal

#include "loden/core/registry.h"

#include <mutex>
#include <utility>

#include "loden/core/error.h"
#include "loden/core/library.h"

namespace loden::internal {

constinit std::atomic<uint64_t> registry_epoch = 1;

void UntypedRegistry::Add(const Registrant& registrant, const std::string& key, const void* value,
                          int priority) {
  Library& library = Library::Containing(registrant.address);
  if (registrant.abi_version != kAbiVersion) {
    library.Refuse(Error(ErrorCode::kFailedPrecondition,
                         StrCat(library.path(), " was built for Loden's ABI ",
                                registrant.abi_version, ", but this is ABI ", kAbiVersion)));
  }
  const std::lock_guard lock(mutex_);
  std::vector<Entry>& rivals = entries_[key];
  for (const Entry& rival : rivals) {
    if (rival.priority != priority || rival.library->refused()) continue;
    library.Refuse(Error(ErrorCode::kAlreadyExists,
                         StrCat(library.path(), " registers the ", noun_, " '", key, "', which ",
                                rival.library->path(), " has registered at the same priority")));
  }
  rivals.push_back({value, priority, &library});
  ++registry_epoch;
}

const void* UntypedRegistry::Winner(const std::vector<Entry>& entries) {
  const Entry* winner = nullptr;
  for (const Entry& entry : entries) {
    if (entry.library->visible() && (winner == nullptr || entry.priority > winner->priority)) {
      winner = &entry;
    }
  }
  return winner == nullptr ? nullptr : winner->value;
}

const void* UntypedRegistry::Find(std::string_view key) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : Winner(found->second);
}

std::vector<std::string> UntypedRegistry::Keys(std::string_view prefix) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> keys;
  std::vector<std::string> earlier;
  // A library that appears halfway through a scan would be listed in part, so two must agree.
  do {
    earlier = std::exchange(keys, {});
    for (auto it = entries_.lower_bound(prefix);
         it != entries_.end() && it->first.starts_with(prefix); ++it) {
      if (Winner(it->second) != nullptr) keys.push_back(it->first);
    }
  } while (keys != earlier);
  return keys;
}

}  // namespace loden::internal

#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "loden/core/fork.h"
#include "loden/core/macros.h"

namespace loden {

// Changes whenever the layout of a public class does. A library built with another is refused.
inline constexpr int kAbiVersion = 1;

// Says which library a registration comes from.
struct Registrant {
  const void* address;  // Of any static object in that library.
  int abi_version = kAbiVersion;
};

namespace internal {

class Library;

// Grows whenever any look-up's answer may have changed.
extern std::atomic<uint64_t> registry_epoch;

class UntypedRegistry {
 public:
  explicit UntypedRegistry(std::string noun) : noun_(std::move(noun)) {}

  void Add(const Registrant& registrant, const std::string& key, const void* value, int priority);
  const void* Find(std::string_view key) const;
  std::vector<std::string> Keys(std::string_view prefix) const;

 private:
  struct Entry {
    const void* value;
    int priority;
    Library* library;
  };
  static const void* Winner(const std::vector<Entry>& entries);

  std::string noun_;
  mutable ForkSafeMutex mutex_;
  std::map<std::string, std::vector<Entry>, std::less<>> entries_;
};

}  // namespace internal

// Values by name, which libraries add as they are loaded. Thread-safe, also during a load.
// Define each registry in exactly one library, and never destroy it:
//
//   Registry<CodecFactory>& Codecs() {
//     static auto* registry = new Registry<CodecFactory>("codec");
//     return *registry;
//   }
//   LODEN_REGISTER(Codecs(), "zstd", &MakeZstd);  // In any library.
//
// Of two entries with one key the higher priority wins. If the priorities are equal, the library
// that came second is refused: nothing that it registered, in any registry, stays visible.
// LoadPlugin throws the reason; otherwise it is logged.
template <typename T>
class Registry {
 public:
  // `noun` names a value in error messages.
  explicit Registry(std::string noun) : entries_(std::move(noun)) {}

  void Add(const Registrant& registrant, const std::string& key, T value, int priority = 0) {
    entries_.Add(registrant, key, new T(std::move(value)), priority);
  }

  // Null if there is none now. A value lives as long as the process.
  const T* Find(std::string_view key) const { return static_cast<const T*>(entries_.Find(key)); }

  // Sorted.
  std::vector<std::string> Keys(std::string_view prefix = {}) const {
    return entries_.Keys(prefix);
  }

 private:
  internal::UntypedRegistry entries_;
};

}  // namespace loden

// Runs `function(registrant, arguments...)` when the library is loaded.
#define LODEN_AT_LOAD(function, ...) \
  LODEN_AT_LOAD_AS(LODEN_CONCAT(loden_registered_, __COUNTER__), function, __VA_ARGS__)
#define LODEN_AT_LOAD_AS(flag, function, ...) \
  static const bool flag = (function(::loden::Registrant{&(flag)}, __VA_ARGS__), true)

// LODEN_REGISTER(registry, key, value[, priority]), at namespace scope.
#define LODEN_REGISTER(registry, ...) LODEN_AT_LOAD((registry).Add, __VA_ARGS__)

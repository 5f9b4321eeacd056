#include "loden/framework/operators/operator.h"

#include <map>
#include <mutex>
#include <ranges>
#include <set>

#include "loden/core/backend.h"
#include "loden/core/fork.h"

namespace loden {
namespace {

thread_local const char* current_name = nullptr;

struct Operators {
  ForkSafeMutex mutex;  // Also guards each operator's refresh.
  std::map<std::string_view, const Operator*> by_name;
};

Operators& KnownOperators() {
  static auto* operators = new Operators;
  return *operators;
}

std::vector<std::string> KeysOf(std::string_view name) {
  return KernelRegistry().Keys(StrCat(name, '/'));
}

// "cpu (float32, float64), sim (float32)".
std::string DescribeKernels(std::string_view name) {
  std::map<std::string, std::vector<std::string>> dtypes_by_backend;
  for (const std::string& key : KeysOf(name)) {
    const size_t backend = name.size() + 1;
    const size_t dtype = key.rfind('/') + 1;
    dtypes_by_backend[key.substr(backend, dtype - 1 - backend)].push_back(key.substr(dtype));
  }
  return StrJoin(dtypes_by_backend | std::views::transform([](const auto& entry) {
                   return StrCat(entry.first, " (", StrJoin(entry.second), ')');
                 }));
}

}  // namespace

Registry<Kernel>& KernelRegistry() {
  static auto* registry = new Registry<Kernel>("kernel");
  return *registry;
}

std::string KernelKey(std::string_view name, std::string_view backend, DataType dtype) {
  return std::string(name).append("/").append(backend).append("/").append(NameOf(dtype));
}

const Operator* Operator::Find(std::string_view name) {
  Operators& known = KnownOperators();
  const std::lock_guard lock(known.mutex);
  auto found = known.by_name.find(name);
  if (found == known.by_name.end()) {
    if (name.contains('/') || KeysOf(name).empty()) return nullptr;
    const auto* fresh = new Operator(std::string(name));
    found = known.by_name.emplace(fresh->name_, fresh).first;
  }
  found->second->Refresh();
  return found->second->schema_ == nullptr ? nullptr : found->second;
}

const Operator& Operator::Get(std::string_view name) {
  const Operator* found = Find(name);
  LODEN_REQUIRE(found != nullptr, kNotFound, "no operator '", name, "': there are ",
                StrJoin(Names()));
  return *found;
}

std::vector<std::string> Operator::Names() {
  std::set<std::string> names;
  for (const std::string& key : KernelRegistry().Keys()) names.insert(key.substr(0, key.find('/')));
  return {names.begin(), names.end()};
}

void Operator::Refresh() const {
  const uint64_t epoch = internal::registry_epoch;
  if (epoch_ == epoch) return;
  for (auto& by_dtype : kernels_) {
    for (auto& kernel : by_dtype) kernel.store(nullptr, std::memory_order_relaxed);
  }
  const std::vector<std::string> keys = KeysOf(name_);
  const Kernel* any = keys.empty() ? nullptr : KernelRegistry().Find(keys[0]);
  schema_ = any == nullptr ? nullptr : any->schema.get();
  epoch_ = epoch;
}

const Schema& Operator::schema() const {
  if (epoch_ != internal::registry_epoch) Find(name_);
  const Schema* schema = schema_;
  LODEN_REQUIRE(schema != nullptr, kNotFound, "the library that registered '", name_,
                "' was refused");
  return *schema;
}

const Kernel& Operator::Lookup(Place place, DataType dtype) const {
  const std::string_view borrowed = place.backend().traits().borrows_kernels_of;
  const std::lock_guard lock(KnownOperators().mutex);
  Refresh();
  const Kernel* kernel = KernelRegistry().Find(KernelKey(name_, place.backend_name(), dtype));
  if (kernel == nullptr) kernel = KernelRegistry().Find(KernelKey(name_, borrowed, dtype));
  LODEN_REQUIRE(kernel != nullptr, kNotFound, "no kernel for ", dtype, " on ", place.backend_name(),
                ": there are ", DescribeKernels(name_));
  Slot(place, dtype) = kernel;
  return *kernel;
}

Operator::Scope::Scope(const char* name) : outermost_(current_name == nullptr) {
  if (outermost_) current_name = name;
}

Operator::Scope::~Scope() {
  if (outermost_) current_name = nullptr;
}

const char* Operator::CurrentName() { return current_name == nullptr ? "kernel" : current_name; }

}  // namespace loden

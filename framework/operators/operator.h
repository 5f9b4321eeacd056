#pragma once

#include <atomic>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "loden/core/queued_error.h"
#include "loden/core/registry.h"
#include "loden/framework/context.h"
#include "loden/framework/operators/schema.h"
#include "loden/framework/operators/value.h"

namespace loden {

inline constexpr size_t kMaxParameters = 16;

// An operator's code for one back end and dtype.
struct Kernel {
  std::shared_ptr<const Schema> schema;
  // `R (*)(const Context&, Args...)`, where `signature` is `R(Args...)`.
  void (*function)();
  const std::type_info* signature;
  // Calls it with a Value for each parameter.
  Values (*call_boxed)(const Kernel& kernel, const Context& ctx, const Value* const* arguments);
};

// Keyed by KernelKey. LODEN_REGISTER_KERNEL fills it.
Registry<Kernel>& KernelRegistry();
std::string KernelKey(std::string_view name, std::string_view backend, DataType dtype);

// A list of arguments that lives as long as the call that it is written in.
template <typename T>
class Arguments : public std::span<const T> {
 public:
  using std::span<const T>::span;
  Arguments(std::initializer_list<T> list) : std::span<const T>(list.begin(), list.size()) {}
};
using NamedValue = std::pair<std::string_view, Value>;

// All the kernels of one name, as a framework's executor sees them. A call picks the kernel by the
// Context's back end and the dtype of the first tensor (or, with none, the first dtype argument).
// It sees kernels that are registered later too. Thread-safe, and never destroyed.
//
//   Values sums = Operator::Get("sum").Call(ctx, {x}, {{"axes", Dims{0}}});
class Operator {
 public:
  // Null, or an error that lists the operators, if there is none now.
  static const Operator* Find(std::string_view name);
  static const Operator& Get(std::string_view name);
  static std::vector<std::string> Names();

  const std::string& name() const { return name_; }
  const Schema& schema() const;

  // Arguments go by position, then by name, then by default.
  Values Call(const Context& ctx, Arguments<Value> positional,
              Arguments<NamedValue> named = {}) const;

  // What Call would return, as tensors on "meta" with shapes, dtypes and LoDs but no values. It
  // reads no element and throws the same errors. Nothing means unknown: the shapes depend on the
  // data, or the operator has no kernel for `sim`, which is what it runs.
  std::optional<Values> Infer(Arguments<Value> positional, Arguments<NamedValue> named = {}) const;

  // Throws an error that says which kernels there are.
  const Kernel& Resolve(Place place, DataType dtype) const {
    const bool fresh = epoch_.load(std::memory_order_acquire) ==
                       internal::registry_epoch.load(std::memory_order_relaxed);
    const Kernel* kernel = Slot(place, dtype).load(std::memory_order_acquire);
    return fresh && kernel != nullptr ? *kernel : Lookup(place, dtype);
  }

  // Returns `call()`, and puts this operator's name on the errors and launches inside it.
  template <typename Call>
  auto RunAs(const Context& ctx, const Call& call) const {
    try {
      if (ctx.place().is_cpu()) return call();
      const Scope scope(name_.c_str());
      return call();
    } catch (const QueuedError&) {
      throw;
    } catch (Error& error) {
      error.SetOperatorName(name_);
      throw;
    }
  }
  // The outermost operator that this thread is running on a device, or "kernel".
  static const char* CurrentName();

 private:
  class Scope {
   public:
    explicit Scope(const char* name);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    bool outermost_;
  };

  explicit Operator(std::string name) : name_(std::move(name)) {}

  std::atomic<const Kernel*>& Slot(Place place, DataType dtype) const {
    return kernels_[place.backend_index()][static_cast<size_t>(dtype)];
  }
  void Refresh() const;
  const Kernel& Lookup(Place place, DataType dtype) const;

  const std::string name_;
  // What the registry held at `epoch_`.
  mutable std::atomic<uint64_t> epoch_ = 0;
  mutable std::atomic<const Schema*> schema_ = nullptr;
  mutable std::atomic<const Kernel*> kernels_[kMaxBackends][kDataTypeCount] = {};
};

}  // namespace loden

#pragma once

#include <atomic>
#include <typeinfo>

#include "loden/framework/operators/dispatch_type.h"
#include "loden/framework/operators/operator.h"

namespace loden {

template <typename Signature>
class TypedOperator;

// Calls an operator directly, with arguments that the compiler checks. The signature is the
// kernel's, less the Context. It finds the operator at its first call, so it may be made before the
// plugin is loaded. Thread-safe.
//
//   constinit TypedOperator<DenseTensor(const DenseTensor&, double)> swish("acme::swish");
//   DenseTensor y = swish(ctx, x, 1.0);
template <typename R, typename... Args>
class TypedOperator<R(Args...)> {
 public:
  constexpr explicit TypedOperator(const char* name) : name_(name) {}

  R operator()(const Context& ctx, Args... args) const {
    const Operator* op = operator_.load(std::memory_order_acquire);
    if (op == nullptr) [[unlikely]]
      operator_ = op = &Operator::Get(name_);
    return op->RunAs(ctx, [&]() -> R {
      internal::DispatchTypeFinder finder;
      (finder.See(args), ...);
      const Kernel& kernel = op->Resolve(ctx.place(), finder.dtype());
      LODEN_REQUIRE(*kernel.signature == typeid(R(Args...)), kInvalidArgument,
                    "the TypedOperator's signature is not that of the kernel, ", *kernel.schema);
      return reinterpret_cast<R (*)(const Context&, Args...)>(kernel.function)(ctx, args...);
    });
  }

 private:
  const char* name_;
  mutable std::atomic<const Operator*> operator_ = nullptr;
};

}  // namespace loden

#pragma once

#include <algorithm>
#include <atomic>
#include <type_traits>
#include <typeinfo>

#include "loden/framework/operators/boxing.h"
#include "loden/framework/operators/dispatch_type.h"
#include "loden/framework/operators/operator.h"

namespace loden {

template <typename Signature>
class TypedOperator;

// Calls an operator directly, with arguments that the compiler checks. The signature is the
// kernel's, less the Context, except that a LoDTensor may stand for a DenseTensor which keeps its
// LoD. It finds the operator at its first call, so it may be made before the plugin is loaded.
// Thread-safe.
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
      if (*kernel.signature == typeid(R(Args...))) [[likely]]
        return reinterpret_cast<R (*)(const Context&, Args...)>(kernel.function)(ctx, args...);
      if constexpr ((std::is_same_v<Args, const LoDTensor&> || ...)) {
        return internal::Results<R>::Unbox(op->Call(ctx, {Value(args)...}));
      } else {
        Throw(ErrorCode::kInvalidArgument,
              "the TypedOperator's signature is not that of the kernel, ", *kernel.schema);
      }
    });
  }

 private:
  const char* name_;
  mutable std::atomic<const Operator*> operator_ = nullptr;
};

// A tensor that an element-wise or row-wise operator takes.
template <typename T>
concept DenseOrRagged = std::same_as<T, DenseTensor> || std::same_as<T, LoDTensor>;

// What such an operator returns for these.
template <DenseOrRagged... Ts>
using RaggedIfAny =
    std::conditional_t<(std::same_as<Ts, LoDTensor> || ...), LoDTensor, DenseTensor>;

namespace internal {

template <size_t kSize>
struct OperatorName {
  // NOLINTNEXTLINE(google-explicit-constructor): it is written as a literal.
  constexpr OperatorName(const char (&literal)[kSize]) { std::copy_n(literal, kSize, text); }
  char text[kSize] = {};
};

template <typename T>
using Passed = std::conditional_t<std::is_trivially_copyable_v<T> && sizeof(T) <= 16, T, const T&>;

}  // namespace internal

// The body of an operator's C++ function: a call through a TypedOperator of its own. The kernel
// takes numbers, enums, optionals of those and an Out by value, and the rest by const reference.
//
//   template <DenseOrRagged T>
//   T Swish(const Context& ctx, const T& x, double beta = 1, Out out = {}) {
//     return CallOperator<"acme::swish", T>(ctx, x, beta, out);
//   }
template <internal::OperatorName kName, typename R = DenseTensor, typename... Args>
R CallOperator(const Context& ctx, const Args&... args) {
  static TypedOperator<R(internal::Passed<Args>...)> op(kName.text);
  return op(ctx, args...);
}

}  // namespace loden

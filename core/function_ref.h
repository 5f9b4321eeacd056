#pragma once

#include <type_traits>
#include <utility>

namespace loden {

template <typename Signature>
class FunctionRef;

// A borrowed callable, for parameters. It allocates nothing and must not outlive the callable.
template <typename R, typename... Args>
class FunctionRef<R(Args...)> {
 public:
  template <typename F>
    requires std::is_invocable_r_v<R, const F&, Args...>
  FunctionRef(const F& callable)  // NOLINT(google-explicit-constructor)
      : callable_(&callable), invoke_([](const void* f, Args... args) -> R {
          return (*static_cast<const F*>(f))(std::forward<Args>(args)...);
        }) {}

  R operator()(Args... args) const { return invoke_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  R (*invoke_)(const void*, Args...);
};

}  // namespace loden

#pragma once

#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "loden/framework/operators/boxing.h"

namespace loden::test {

// The code under test, in one of these forms:
//
//   "acme::swish"                                  An operator's name.
//   Subject("acme::swish", {{"beta", 1.5}})        With attributes.
//   [](const Context& ctx, const DenseTensor& x) { return Swish(ctx, x); }
//   [](const Context& ctx, const Values& inputs) -> Values { ... }
//
// A function takes tensors of any kind, and returns one or a std::tuple of them.
class Subject {
 public:
  using Attributes = std::vector<std::pair<std::string, Value>>;
  using Function = std::function<Values(const Context&, const Values&)>;

  // NOLINTBEGIN(google-explicit-constructor): the checks take any of these.
  Subject(const char* name, Attributes attributes = {});
  template <typename F>
    requires requires(F function) { std::function(function); }
  Subject(F function) : function_(Boxed(std::function(std::move(function)))) {}
  // NOLINTEND(google-explicit-constructor)

  Values operator()(const Context& ctx, const Values& inputs) const {
    return function_(ctx, inputs);
  }

 private:
  static Function Boxed(Function function) { return function; }

  template <typename R, typename... Args>
  static Function Boxed(std::function<R(const Context&, Args...)> function) {
    return [function](const Context& ctx, const Values& inputs) {
      LODEN_REQUIRE(inputs.size() == sizeof...(Args), kInvalidArgument, "the function takes ",
                    sizeof...(Args), " inputs, not ", inputs.size());
      Values results;
      [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        internal::Results<R>::Box(function(ctx, inputs[kIndex].As<std::decay_t<Args>>()...),
                                  results);
      }(std::index_sequence_for<Args...>());
      return results;
    };
  }

  Function function_;
};

}  // namespace loden::test

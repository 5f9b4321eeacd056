#pragma once

#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "loden/tests/kit/array.h"

namespace loden::test {

// A reference in plain float64 code. Its parameters' type says what it sees of each input:
//
//   [](double a, double b) { return a + b; }       An element. The inputs broadcast.
//   [](const Doubles& x, const Doubles& weight)    A row along the last axis; the others broadcast.
//                                                  It returns a row, or one number for the row.
//   [](const Array& x, const Array& indices)       All of it. It returns an Array.
//
// For several outputs it returns a std::tuple.
class Formula {
 public:
  enum class Grain : uint8_t { kElement, kRow, kWhole };

  template <typename F>
    requires requires(F function) { std::function(function); }
  Formula(F function)  // NOLINT(google-explicit-constructor): the checks take a lambda.
      : Formula(0, std::function(std::move(function))) {}

  Grain grain() const { return grain_; }
  int arity() const { return arity_; }
  Arrays operator()(const Arrays& inputs) const;

 private:
  // Takes one piece of each input, and sets one piece of each output.
  using Step = std::function<void(const Arrays& inputs, Arrays& outputs)>;

  template <typename R, typename First, typename... Rest>
  Formula(int /*tag*/, const std::function<R(First, Rest...)>& function)
      : grain_(GrainOf(std::decay_t<First>())),
        arity_(1 + sizeof...(Rest)),
        step_([function](const Arrays& inputs, Arrays& outputs) {
          [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
            PutAll(function(Get<std::decay_t<First>>(inputs[kIndex])...), outputs);
          }(std::index_sequence_for<First, Rest...>());
        }) {}

  static Grain GrainOf(double /*piece*/) { return Grain::kElement; }
  static Grain GrainOf(const Doubles& /*piece*/) { return Grain::kRow; }
  static Grain GrainOf(const Array& /*piece*/) { return Grain::kWhole; }

  template <typename T>
  static const T& Get(const Array& piece) {
    if constexpr (std::is_same_v<T, Array>) {
      return piece;  // NOLINT(bugprone-return-const-ref-from-parameter): never a temporary.
    } else if constexpr (std::is_same_v<T, Doubles>) {
      return piece.values;
    } else {
      return piece.values[0];
    }
  }

  static void Put(double result, Array& piece);
  static void Put(const Doubles& result, Array& piece);
  static void Put(const Array& result, Array& piece) { piece = result; }

  template <typename R>
  static void PutAll(const R& result, Arrays& pieces) {
    if constexpr (requires { sizeof(std::tuple_size<R>); }) {
      pieces.resize(std::tuple_size_v<R>);
      auto piece = pieces.begin();
      std::apply([&](const auto&... each) { (Put(each, *piece++), ...); }, result);
    } else {
      pieces.resize(1);
      Put(result, pieces[0]);
    }
  }

  Grain grain_;
  int arity_;
  Step step_;
};

}  // namespace loden::test

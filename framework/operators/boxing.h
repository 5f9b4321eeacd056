#pragma once

// Between a kernel's C++ signature and Values.

#include <algorithm>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "loden/framework/operators/operator.h"

namespace loden::internal {

// How a parameter of type T is described and unpacked.
template <typename T>
struct Boxing {
  static constexpr ValueKind kKind = Value::KindOf<T>();
  static const T& Unbox(const Value& value) { return value.As<T>(); }
};

template <>
struct Boxing<DenseTensor> {
  static constexpr ValueKind kKind = ValueKind::kTensor;
  static const DenseTensor& Unbox(const Value& value) {
    return value.kind() == ValueKind::kLoDTensor ? value.As<LoDTensor>().values()
                                                 : value.As<DenseTensor>();
  }
};

template <>
struct Boxing<Out> {
  static constexpr ValueKind kKind = ValueKind::kTensor;
  static Out Unbox(const Value& value) {
    return value.kind() == ValueKind::kNone ? Out() : Out(Boxing<DenseTensor>::Unbox(value));
  }
};

template <>
struct Boxing<double> {
  static constexpr ValueKind kKind = ValueKind::kFloat;
  static double Unbox(const Value& value) {
    return value.kind() == ValueKind::kInt ? static_cast<double>(value.As<int64_t>())
                                           : value.As<double>();
  }
};

template <NamedEnum E>
struct Boxing<E> {
  static constexpr ValueKind kKind = ValueKind::kString;
  static E Unbox(const Value& value) {
    const auto names = EnumNames(E{});
    const auto found = std::ranges::find(names, value.As<std::string>());
    LODEN_REQUIRE(found != names.end(), kInvalidArgument, "'", value, "' is not one of ",
                  StrJoin(names));
    return static_cast<E>(found - names.begin());
  }
};

template <typename T>
struct Boxing<std::optional<T>> {
  static constexpr ValueKind kKind = Boxing<T>::kKind;
  static std::optional<T> Unbox(const Value& value) {
    if (value.kind() == ValueKind::kNone) return std::nullopt;
    return Boxing<T>::Unbox(value);
  }
};

template <typename Arg>
inline constexpr bool kIsWritten = std::is_same_v<Arg, DenseTensor&>;

// What holds an argument during the call. A tensor that is written is a copy that shares elements.
template <typename Arg>
using Unboxed =
    std::conditional_t<kIsWritten<Arg>, DenseTensor,
                       decltype(Boxing<std::decay_t<Arg>>::Unbox(std::declval<Value>()))>;

template <typename Arg>
void Describe(Parameter& parameter) {
  using T = std::decay_t<Arg>;
  parameter.kind = Boxing<T>::kKind;
  parameter.written = kIsWritten<Arg> || std::is_same_v<T, Out>;
  parameter.optional = std::is_same_v<T, Out> || requires(T argument) { argument.has_value(); };
  if (parameter.optional && !parameter.default_value) parameter.default_value = Value();
}

// A kernel returns nothing, one result, or a tuple of them.
template <typename R>
struct Results {
  static std::vector<ValueKind> Kinds() { return {Boxing<R>::kKind}; }
  static void Box(R&& result, Values& values) { values.emplace_back(std::move(result)); }
  static R Unbox(const Values& values) { return values.at(0).As<R>(); }
};

template <>
struct Results<void> {
  static std::vector<ValueKind> Kinds() { return {}; }
  static void Unbox(const Values& /*values*/) {}
};

template <typename... Ts>
struct Results<std::tuple<Ts...>> {
  static std::vector<ValueKind> Kinds() { return {Boxing<Ts>::kKind...}; }
  static void Box(std::tuple<Ts...>&& results, Values& values) {
    values.reserve(sizeof...(Ts));
    std::apply([&](Ts&... result) { (values.emplace_back(std::move(result)), ...); }, results);
  }
  static std::tuple<Ts...> Unbox(const Values& values) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return std::tuple<Ts...>(values.at(kIndex).template As<Ts>()...);
    }(std::index_sequence_for<Ts...>());
  }
};

template <typename R, typename... Args>
Values CallBoxed(const Kernel& kernel, const Context& ctx,
                 [[maybe_unused]] const Value* const* arguments) {
  auto unboxed = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::tuple<Unboxed<Args>...>(Boxing<std::decay_t<Args>>::Unbox(*arguments[kIndex])...);
  }(std::index_sequence_for<Args...>());
  const auto call = [&](auto&... args) {
    return reinterpret_cast<R (*)(const Context&, Args...)>(kernel.function)(ctx, args...);
  };
  Values values;
  if constexpr (std::is_void_v<R>) {
    std::apply(call, unboxed);
  } else {
    Results<R>::Box(std::apply(call, unboxed), values);
  }
  return values;
}

}  // namespace loden::internal

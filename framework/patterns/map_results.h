#pragma once

// What a map does with the one result, or the std::tuple of them, that its functor returns.

#include <tuple>
#include <type_traits>
#include <utility>

#include "loden/framework/patterns/convert.h"
#include "loden/framework/patterns/operands.h"

namespace loden::internal {

// A result that has the type which T is computed in is stored as T.
template <typename T, typename Result>
struct Stored {
  using Types = TypeList<std::conditional_t<std::is_same_v<Result, ComputeType<T>>, T, Result>>;
};
template <typename T, typename U>
struct Stored<T, StoreAs<U>> {
  using Types = TypeList<U>;
};
template <typename T, typename Result>
struct Stored<T, std::tuple<Result>> : Stored<T, Result> {};
template <typename T, typename First, typename... Rest>
struct Stored<T, std::tuple<First, Rest...>> {
  using Types =
      JoinTypes<typename Stored<T, First>::Types, typename Stored<T, std::tuple<Rest...>>::Types>;
};

template <typename Result, typename Out>
LODEN_HOST_DEVICE void StoreResults(Result result, int64_t index, Out* out) {
  Store(out, index, result);
}

template <typename U, typename Out>
LODEN_HOST_DEVICE void StoreResults(StoreAs<U> result, int64_t index, Out* out) {
  Store(out, index, result.value);
}

template <size_t kNext = 0, typename... Results, typename Out, typename Second, typename... Rest>
LODEN_HOST_DEVICE void StoreResults(const std::tuple<Results...>& results, int64_t index, Out* out,
                                    Second* second, Rest*... rest) {
  StoreResults(std::get<kNext>(results), index, out);
  if constexpr (sizeof...(Rest) == 0) {
    StoreResults(std::get<kNext + 1>(results), index, second);
  } else {
    StoreResults<kNext + 1>(results, index, second, rest...);
  }
}

}  // namespace loden::internal
